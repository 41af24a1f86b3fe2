"""Edits become regular hunks that apply, with every changed line counted and no secret left."""

import random
import re

import pytest

from agenteye.engine.parsing import diffs
from agenteye.engine.parsing.diffs import cleaned_hunks, counts_of, diff_of
from agenteye.engine.redact import MASK, Redactor


def applied(lines, hunks):
    result, position = [], 0
    for start, count, new_count, body in re.findall(r"@@ -(\d+),(\d+) \+\d+,(\d+) @@.*\n((?:[ +-].*\n)*)", hunks):
        old = [line[1:] for line in body.splitlines() if line[0] != "+"]
        new = [line[1:] for line in body.splitlines() if line[0] != "-"]
        first = int(start) - bool(old)
        assert (len(old), len(new)) == (int(count), int(new_count))
        assert lines[first : first + len(old)] == old
        result += lines[position:first] + new
        position = first + len(old)
    return result + lines[position:]


@pytest.mark.parametrize("most_compared", [diffs.MAX_COMPARED, 0])
def test_a_diff_turns_the_old_text_into_the_new(most_compared, monkeypatch):
    monkeypatch.setattr(diffs, "MAX_COMPARED", most_compared)
    draw, words = random.Random(1), ["a", "b", "", "-- c", "++ d", "@@ e", "\tf"]
    for _ in range(300):
        old = draw.choices(words, k=draw.randrange(30))
        new = [word for line in old for word in draw.choice([[line]] * 8 + [[], [line, draw.choice(words)]])]
        hunks = diff_of("".join(f"{line}\n" for line in old), "".join(f"{line}\n" for line in new), Redactor())
        assert applied(old, hunks) == new
        added, removed = counts_of(hunks)
        assert added - removed == len(new) - len(old)
        assert cleaned_hunks(hunks, Redactor()) == hunks


def test_one_secret_in_place_of_another_is_a_change():
    old, new = (f"key = 'ghp_{letter * 36}'" for letter in "aB")
    hunks = diff_of(old, new, Redactor())
    assert counts_of(hunks) == (1, 1)
    assert "ghp_" not in hunks


def test_a_change_deep_in_a_private_key_shows_none_of_it():
    def key(middle):
        edge = "-----{} " + "PRIVATE KEY-----"
        return "\n".join(
            [edge.format("BEGIN"), *["QUJD" * 16] * 9, middle * 16, *["QUJD" * 16] * 9, edge.format("END")]
        )

    hunks = diff_of(key("REVG"), key("R0hJ"), Redactor())
    assert {line[1:] for line in hunks.splitlines()[1:]} == {MASK}
    assert counts_of(hunks) == (1, 1)


def test_logged_hunks_are_made_regular():
    logged = "--- a/x\n+++ b/x\n@@ def f():\n a\n\n-b\n+c\n+d\n@@ -7 +8 @@\n-e\n\\ No newline at end of file\n+f"
    assert cleaned_hunks(logged, Redactor()) == (
        "@@ -1,3 +1,4 @@ def f():\n a\n \n-b\n+c\n+d\n@@ -7,1 +8,1 @@\n-e\n\\ No newline at end of file\n+f\n"
    )
