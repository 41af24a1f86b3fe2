"""Runs of text in a terminal's cells."""

from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from agenteye.engine.views.conversation.markup import Runs, sliced


def cells_of(runs: Runs) -> int:
    return sum(cell_len(text) for text, _ in runs)


def wrapped(runs: Runs, width: int, hang: int = 0) -> Iterator[Runs]:
    """At a space where there is one near. Later rows are indented by `hang`."""
    line, start = "".join(text for text, _ in runs), 0
    while True:
        room = width - hang * bool(start)
        piece = line[start : start + room]
        piece = piece if piece.isascii() else chop_cells(piece, room)[0]
        if start + len(piece) < len(line) and (space := piece.rfind(" ") + 1) > len(piece) // 2:
            piece = piece[:space]
        row: Runs = [(" " * hang, "text")] if start and hang else []
        yield [*row, *sliced(runs, start, start + len(piece))]
        start += len(piece)
        if start >= len(line):
            return
