"""Markdown tables, laid out in columns."""

import re
from itertools import zip_longest

from agenteye.engine.views.conversation.markup import Runs, Tone, inline_runs
from agenteye.engine.views.conversation.wrapping import cells_of, wrapped

_GAP = 2
_NARROWEST = 6
_BAR = re.compile(r"(?<!\\)\|")
_UNDERLINE = re.compile(r"\|(?: *:?-+:? *\|)+")


def is_row(line: str) -> bool:
    line = line.strip()
    return len(line) > 2 and line[0] == line[-1] == "|"


def table_lines(lines: list[str], tone: Tone, width: int) -> list[Runs] | None:
    """The widest columns wrap. None if these rows are no table, or it cannot be made to fit."""
    underlines = [bool(_UNDERLINE.fullmatch(line.strip())) for line in lines]
    rows = [
        [inline_runs(cell, "strong" if heads else tone) for cell in _cells(line)] if not underline else []
        for line, underline, heads in zip(lines, underlines, [*underlines[1:], False], strict=True)
    ]
    widths = [max(1, *map(cells_of, column)) for column in zip_longest(*rows, fillvalue=[])]
    room = width - _GAP * (len(widths) - 1)
    widest = next((most for most in range(room, _NARROWEST - 1, -1) if sum(min(w, most) for w in widths) <= room), 0)
    if len(lines) < 2 or len(widths) < 2 or not widest:
        return None
    widths = [min(each, widest) for each in widths]
    laid_out: list[Runs] = []
    for row in rows:
        cells = [wrapped(cell, each) for cell, each in zip(row, widths, strict=False)]
        laid_out += (_joined(pieces, widths) for pieces in zip_longest(*cells, fillvalue=[]))
        if not row:
            laid_out.append([((" " * _GAP).join("─" * each for each in widths), "muted")])
    return laid_out


def _cells(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(line.strip()[1:-1])]


def _joined(pieces: tuple[Runs, ...], widths: list[int]) -> Runs:
    line: Runs = []
    for piece, width in zip(pieces, widths, strict=False):
        line += [*piece, (" " * (width - cells_of(piece) + _GAP), "text")]
    return line[:-1]
