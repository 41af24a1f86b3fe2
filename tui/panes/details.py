"""Beside the flame tree: what the selected task was last asked, what it last said, and what it has changed."""

from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from agenteye.engine import units
from agenteye.engine.views.task_rows import TaskRow
from agenteye.tui.panes.columns import place_text, time_text
from agenteye.tui.text import fit, flowed
from agenteye.tui.widgets import Line, Lines

if TYPE_CHECKING:
    from agenteye.engine.views.changed import Changed, ChangedFile

_LABELS, _MARKS = ("you", "agent", "files", "hint", "in all"), (">", "<", "±", "!", "Σ")
_LABELS_FROM_CELLS = 44


class Details(Lines):
    def __init__(self) -> None:
        super().__init__("details")
        self._row: TaskRow | None = None
        self._changed: Changed | None = None

    def show(self, row: TaskRow | None) -> None:
        self._row = row
        self.redraw()

    def show_files(self, changed: "Changed") -> None:
        self._changed = changed
        self.redraw()

    def lines(self, width: int, height: int) -> list[Line]:
        row, palette, labels = self._row, self.palette, _LABELS if width >= _LABELS_FROM_CELLS else _MARKS
        margin = max(map(len, labels)) + 2
        room = max(width - margin - 1, 4)
        title = "Latest"
        for fact in filter(None, (place_text(row), row.client, row.pane and f"pane {row.pane}") if row else ()):
            title += f" · {fact}" * (cell_len(title + fact) + 8 <= width)
        self.entitle(title)
        if row is None:
            return []
        files = self._changed.files if self._changed and self._changed.task == row.id else []
        prompt, reply = (flowed(" ".join((text or "").split()), room) for text in (row.prompt, row.reply))
        hints = [line for hint in row.hints for line in flowed(hint.text, room)]
        shares = _shared_out(height, [len(prompt), len(reply), len(files), len(hints)])
        sums = flowed(_in_all(row), room)
        parts = (
            _text(_start(prompt, shares[0], room), palette.strong),
            _text(_end(reply, shares[1], room), palette.text),
            self._files(files, shares[2], room),
            _text(_start(hints, shares[3], room), palette.warning),
            _text(sums, palette.muted) * (sum(shares) + len(sums) + sum(map(bool, shares)) <= height),
        )
        airy = sum(len(part) + 1 for part in parts if part) - 1 <= height
        lines: list[Line] = []
        for label, part in zip(labels, parts, strict=True):
            lines += [[]] * bool(airy and part and lines)
            lines += [
                [Segment(fit(" " + label * (not number), margin), palette.muted), *line]
                for number, line in enumerate(part)
            ]
        return lines

    def _files(self, files: list["ChangedFile"], rows: int, room: int) -> list[Line]:
        """The latest first. The last row takes all that remain."""
        alone = files if len(files) <= rows else files[: max(rows - 1, 0)]
        lines = [self._file(each.path, each.added, each.removed, room) for each in alone]
        if rows and (rest := files[len(alone) :]):
            names = f"{len(rest)} {'more' if alone else 'files'}: " + ", ".join(
                each.path.rpartition("/")[2] for each in rest
            )
            known = all(each.added is not None for each in rest)
            added, removed = sum(each.added or 0 for each in rest), sum(each.removed for each in rest)
            lines.append(self._file(names, added if known else None, removed, room, is_path=False))
        return lines

    def _file(self, name: str, added: int | None, removed: int, room: int, is_path: bool = True) -> Line:
        palette = self.palette
        plus, minus = ("", "") if added is None else (f" +{added:,}", f" -{removed:,}")
        cells = min(room - len(plus + minus), cell_len(name))
        text = fit(name[::-1], cells)[::-1] if is_path else fit(name, cells)
        return [Segment(text, palette.text), Segment(plus, palette.good), Segment(minus, palette.error)]

    async def on_click(self) -> None:
        await self.screen.run_action("conversation")


def _in_all(row: TaskRow) -> str:
    totals = row.totals
    figures = (
        totals.model_calls and f"{units.plural(totals.model_calls, 'model call')}, {units.count(totals.tokens)} tokens",
        totals.tool_calls and units.plural(totals.tool_calls, "tool call"),
        totals.tool_errors and f"{totals.tool_errors:,} failed",
        totals.subagents and units.plural(totals.subagents, "sub-agent"),
        row.elapsed and time_text(row),
    )
    return ", ".join(str(figure) for figure in figures if figure)


def _shared_out(rows: int, wanted: list[int]) -> list[int]:
    """A row to each in turn, for as long as it wants more."""
    shares = [0] * len(wanted)
    for _ in range(rows):
        if hungry := [index for index, share in enumerate(shares) if share < wanted[index]]:
            shares[min(hungry, key=shares.__getitem__)] += 1
    return shares


def _text(lines: list[str], style: Style) -> list[Line]:
    return [[Segment(line, style)] for line in lines]


def _start(lines: list[str], rows: int, room: int) -> list[str]:
    return [*lines[: rows - 1], fit(" ".join(lines[rows - 1 :]), room)] if rows else []


def _end(lines: list[str], rows: int, room: int) -> list[str]:
    """What an agent says last is what it wants of the user."""
    if not rows or len(lines) <= rows:
        return lines[:rows]
    cut = len(lines) - rows + 1
    return [fit(" ".join(lines[:cut])[::-1], room)[::-1].lstrip(), *lines[cut:]]
