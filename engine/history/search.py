"""Finds the passages that hold a query's words, best first."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agenteye.engine.history.text import AMONG, COLUMNS, Texts
from agenteye.engine.history.text_index import SEARCHED, Term, folded, searched_text
from agenteye.engine.model import Passage

# Ranking takes time for each match, and says little of a word that is everywhere. Of more matches than
# this, those among so many of the newest passages are ranked, and the others follow by their age.
MAX_RANKED = 10_000
# The index knows no punctuation, so a query of nothing else is looked for in so many of the newest passages.
MAX_SCANNED = 20_000
# The conversations that are looked into for words that no one passage has together.
MAX_SPREAD = 2000
SNIPPET_CHARS, _LEAD_CHARS = 160, 40
_MARKS_WEIGHED = 200


class Scope(NamedTuple):
    logs: Collection[int]
    since: float
    until: float


class Snippet(NamedTuple):
    text: str
    # Where the query's words are in it.
    marks: list[tuple[int, int]]


def matches(texts: Texts, terms: list[Term], scope: Scope) -> Iterator[Passage]:
    """Those that hold every term."""
    if phrases := [term.phrase for term in terms if term.words]:
        yield from _within(texts, _ranked(texts, " ".join(phrases), scope), scope)
    elif terms:
        for passage in _within(texts, _newest(texts, scope, MAX_SCANNED), scope):
            if passage.role in SEARCHED:
                text = folded(searched_text(passage.role, passage.text))
                yield from [passage] * all(folded(term.text) in text for term in terms)


def spread_matches(texts: Texts, terms: list[Term], scope: Scope) -> Iterator[Passage]:
    """Where a task has the terms in different passages: those with the rarest of them."""
    phrases = sorted((term.phrase for term in terms if term.words), key=lambda phrase: _count(texts, phrase))
    if len(phrases) < 2:
        return
    query = (
        "SELECT DISTINCT task FROM messages WHERE id IN (SELECT rowid FROM words WHERE words MATCH ? {})"
        f" AND +log {AMONG} AND +at BETWEEN ? AND ? LIMIT {MAX_SPREAD}"
    )
    bounds = (json.dumps(list(scope.logs)), scope.since, scope.until)
    of_tasks = f"AND +rowid IN (SELECT id FROM messages WHERE task {AMONG})"
    tasks = [task for (task,) in texts.database.execute(query.format(""), (phrases[0], *bounds))]
    for phrase in phrases[1:]:
        rows = texts.database.execute(query.format(of_tasks), (phrase, json.dumps(tasks), *bounds))
        tasks = [task for (task,) in rows]
    best = f"SELECT rowid FROM words WHERE words MATCH ? {of_tasks} ORDER BY bm25(words)"
    yield from _within(texts, _ids(texts, best, phrases[0], json.dumps(tasks)), scope)


def _ids(texts: Texts, query: str, *values: object) -> Iterator[int]:
    return (number for (number,) in texts.database.execute(query, values))


def _count(texts: Texts, expression: str) -> int:
    query = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {MAX_RANKED + 1})"
    return next(_ids(texts, query, expression))


_NEWEST = "SELECT id FROM messages WHERE at BETWEEN ? AND ? ORDER BY at DESC LIMIT ?"


def _newest(texts: Texts, scope: Scope, limit: int) -> Iterator[int]:
    return _ids(texts, _NEWEST, scope.since, scope.until, limit)


def _ranked(texts: Texts, expression: str, scope: Scope) -> Iterator[int]:
    found = "SELECT rowid FROM words WHERE words MATCH ?"
    if _count(texts, expression) <= MAX_RANKED:
        yield from _ids(texts, f"{found} ORDER BY bm25(words)", expression)
        return
    period = (scope.since, scope.until)
    yield from _ids(texts, f"{found} AND +rowid IN ({_NEWEST}) ORDER BY bm25(words)", expression, *period, MAX_RANKED)
    older = f"SELECT id FROM ({_NEWEST} OFFSET {MAX_RANKED}) WHERE +id IN ({found})"
    yield from _ids(texts, older, *period, -1, expression)


def _within(texts: Texts, ids: Iterator[int], scope: Scope) -> Iterator[Passage]:
    logs = set(scope.logs)
    for number in ids:
        log, *row = texts.database.execute(f"SELECT log, {COLUMNS} FROM messages WHERE id = ?", (number,)).fetchone()
        if log in logs and scope.since <= row[3] <= scope.until:
            yield texts.passage(tuple(row))


def marker(terms: list[Term]) -> re.Pattern[str]:
    """Finds the terms in folded text. A group for each tells them apart."""
    worded = [term for term in terms if term.words] or terms
    return re.compile("|".join(f"({term.pattern})" for term in worded) or "(?!)")


def snippet_of(passage: Passage, pattern: re.Pattern[str]) -> Snippet:
    """One line of it, from where most of the terms stand together."""
    text = unicodedata.normalize("NFC", " ".join(searched_text(passage.role, passage.text).split()))
    plain = folded(text)
    found = [match for match, _ in zip(pattern.finditer(plain), range(_MARKS_WEIGHED), strict=False)]

    def terms_from(first: re.Match[str]) -> int:
        reach = first.start() + SNIPPET_CHARS - _LEAD_CHARS
        return len({match.lastindex for match in found if first.start() <= match.start() and match.end() <= reach})

    best = max(found, key=terms_from, default=None)
    start = max(best.start() - _LEAD_CHARS, 0) if best else 0
    if best and start:
        start = text.find(" ", start, best.start()) + 1 or start
    end = max(start + SNIPPET_CHARS, best.end() if best else 0)
    lead = "…" * (start > 0)
    shift = len(lead) - start
    marks = [(match.start() + shift, match.end() + shift) for match in pattern.finditer(plain, start, end)]
    return Snippet(lead + text[start:end] + "…" * (end < len(text)), marks)
