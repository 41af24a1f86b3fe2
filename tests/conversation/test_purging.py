"""SQLite's search index, which only notes a deletion, is really rid of the words."""

import contextlib
import random

import pytest

from agenteye.engine.history.location import temporary_history
from agenteye.engine.history.text import Texts
from agenteye.engine.model import Passage


@pytest.mark.parametrize("seed", range(6))
def test_no_word_of_what_was_dropped_is_left(seed):
    draw, spans = random.Random(seed), iter(range(10**6))

    def said(rows, ending):
        words = (" ".join(f"{draw.randrange(36**4):x}{ending}" for _ in range(20)) for _ in range(rows))
        return [Passage(next(spans), 1, 0, "reply", text) for text in words]

    with contextlib.closing(temporary_history()) as database, database.changing():
        texts, kept = Texts(database), 0
        for _ in range(3):
            texts.add(1, stays := said(draw.choice([1, 10, 600]), ""))
            texts.add(2, said(draw.choice([1, 10, 900]), "zebra"))
            texts.drop("log = 2")
            texts.purge()
            kept += len(stays)
            assert not database.value("SELECT 1 FROM words_data WHERE instr(block, CAST('zebra' AS BLOB))")
            assert not database.value("SELECT 1 FROM words_idx WHERE instr(term, CAST('z' AS BLOB))")
            assert database.value("SELECT count(*) FROM words") == kept
            word = stays[0].text.split()[0]
            assert database.value("SELECT count(*) FROM words WHERE words MATCH ?", word) > 0
        database.run("INSERT INTO words (words) VALUES ('integrity-check')")
