"""Edits as the hunks of a unified diff, with secrets masked and every line still in its place."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from agenteye.engine.redact import MASK, Redactor

CONTEXT_LINES = 3
# Matching takes time with the product of the two lengths. Beyond this, the changed stretch is replaced whole.
MAX_COMPARED = 4_000_000
_HEADER = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@(.*)")
_PREAMBLES = ("--- ", "diff ", "Index: ", "===")


def diff_of(before: str | None, after: str | None, redactor: Redactor) -> str:
    """Lines are numbered from the start of the texts, which may be only a part of the file."""
    old, new = _lines(before or ""), _lines(after or "")
    shortest = min(len(old), len(new))
    head = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    tail = next((index for index in range(shortest - head) if old[~index] != new[~index]), shortest - head)
    if head == len(old) == len(new):
        return ""
    start, cut = max(head - CONTEXT_LINES, 0), max(tail - CONTEXT_LINES, 0)
    # The raw lines are compared, so that one secret put in place of another is still a change.
    safe_old, safe_new = (_masked(lines, redactor)[start : len(lines) - cut] for lines in (old, new))
    old, new = old[start : len(old) - cut], new[start : len(new) - cut]
    if not (old and new) or len(old) * len(new) > MAX_COMPARED:
        return _hunk(start + 1, start + 1, [*_marked("-", safe_old), *_marked("+", safe_new)])
    hunks = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        body: list[str] = []
        for tag, old_from, old_to, new_from, new_to in group:
            body += _marked(" " if tag == "equal" else "-", safe_old[old_from:old_to])
            body += _marked("+", safe_new[new_from:new_to]) if tag != "equal" else ()
        hunks.append(_hunk(start + group[0][1] + 1, start + group[0][3] + 1, body))
    return "".join(hunks)


def cleaned_hunks(text: str, redactor: Redactor) -> str:
    """Hunks as a client logs them, perhaps under file names or with bare `@@` headers, made regular."""
    lines = _lines(text)
    if text.startswith(_PREAMBLES):
        lines = lines[next((index for index, line in enumerate(lines) if line.startswith("@@")), 0) :]
    marks = [line[:1] if line.startswith(("+", "-", " ", "\\", "@@")) else "" for line in lines]
    safe = _masked([line[len(mark) :] for mark, line in zip(marks, lines, strict=True)], redactor)
    hunks: list[tuple[str, list[str]]] = [("@@", [])]
    for mark, line in zip(marks, safe, strict=True):
        if mark == "@":
            hunks.append((mark + line, []))
        else:
            hunks[-1][1].append((mark or " ") + line)
    return "".join(_under(header, body) for header, body in hunks if body)


def counts_of(hunks: str) -> tuple[int, int]:
    """Lines added and removed."""
    return hunks.count("\n+"), hunks.count("\n-")


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    return (mark + line for line in lines)


def _masked(lines: list[str], redactor: Redactor) -> list[str]:
    """A secret of several lines leaves a mask for each."""
    lines = [line.removesuffix("\r") for line in lines]
    safe = str(redactor.value("\n".join(lines))).split("\n")
    if len(safe) == len(lines):
        return safe
    spared = set(safe)
    return [line if line in spared else MASK for line in lines]


def _under(header: str, body: list[str]) -> str:
    if numbered := _HEADER.match(header):
        return _hunk(int(numbered[1]), int(numbered[2]), body, numbered[3], as_logged=True)
    return _hunk(1, 1, body, header[2:].rstrip(" @"))


def _hunk(old_start: int, new_start: int, body: list[str], title: str = "", as_logged: bool = False) -> str:
    def side(start: int, marks: str) -> str:
        count = sum(line[0] in marks for line in body)
        # An empty side is numbered by the line before it.
        return f"{start if count or as_logged else start - 1},{count}"

    return "\n".join([f"@@ -{side(old_start, ' -')} +{side(new_start, ' +')} @@{title}", *body, ""])
