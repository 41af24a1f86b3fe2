"""What opens on top of the main screen: a page of text, or a list to choose from."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.selection import Selection
from textual.strip import Strip

from agenteye.tui.keybar import KeyBar
from agenteye.tui.text import fit_cell
from agenteye.tui.widgets import Line, Rows

Opener = Callable[[], Awaitable[None]]
_MIN_FLEXIBLE_CELLS = 8


class Item(NamedTuple):
    cells: Sequence[str]
    open: Opener | None = None


class TextRows(Rows):
    """Text that scrolls, wrapped to the width. Unindented lines are headings."""

    ALLOW_SELECT = True

    def __init__(self, text: list[str]) -> None:
        super().__init__()
        self.text = text
        self._wrapped: list[str] = []
        self._wrapped_for: tuple[int, int] | None = None

    @property
    def length(self) -> int:
        """The places that the top of the view can be at."""
        return max(len(self._wrapped) - self.size.height + 1, 1)

    def lines(self, width: int, height: int) -> list[Line]:
        if self._wrapped_for != (width, id(self.text)):
            self._wrapped_for = (width, id(self.text))
            self._wrapped = [piece for line in self.text for piece in _wrap(line, width - 1)]
        self.top = self.cursor = min(self.cursor, self.length - 1)
        shown = self._wrapped[self.top : self.top + height]
        self.entitle(self._titles[0], f"{self.top + len(shown):,}/{len(self._wrapped):,}" * (self.length > 1))
        return [[Segment(f" {line}", self.palette.text if line[:1] == " " else self.palette.heading)] for line in shown]

    def render_line(self, y: int) -> Strip:
        strip, row = super().render_line(y), self.top + y
        selected = self.text_selection.get_span(row) if self.text_selection else None
        if selected and row < len(self._wrapped):
            text, (start, end) = strip.text, selected
            end, style = len(text) if end < 0 else end, self.palette.text
            parts = (text[:start], style), (text[start:end], style + Style(reverse=True)), (text[end:], style)
            strip = Strip([Segment(*part) for part in parts])
        return strip.apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        return selection.extract("\n".join(f" {line}" for line in self._wrapped)), "\n"

    async def on_click(self, event: events.Click) -> None:
        """A click here begins a selection; there is no cursor to move."""
        event.prevent_default()


def _wrap(line: str, width: int) -> list[str]:
    """At a space where there is one near, and indented like the line's own start."""
    if len(line) <= width // 2 or width < 12 or (len(line) <= width and cell_len(line) <= width):
        return [line]
    indent = " " * min(len(line) - len(line.lstrip()) + 2, width // 2) if line[0] == " " else ""
    pieces: list[str] = []
    position = 0
    while position < len(line):
        lead = indent if pieces else ""
        piece = line[position : position + width - len(lead)]
        piece = piece if piece.isascii() else chop_cells(piece, width - len(lead))[0]
        space = piece.rfind(" ") + 1
        if position + len(piece) < len(line) and space > len(piece) // 2:
            piece = piece[:space]
        pieces.append(lead + piece)
        position += len(piece)
    return pieces


class TableRows(Rows):
    """A heading that begins with ">" marks a column of numbers; one with "*", a column that may be cut."""

    def __init__(self, headings: Sequence[str], items: list[Item], preface: list[str], empty: str) -> None:
        super().__init__()
        self.items, self._headings, self._preface, self._empty = items, headings, preface, empty
        rows = [[heading.lstrip(">*") for heading in headings], *(item.cells for item in items)]
        self._natural = [max(cell_len(row[index]) for row in rows) for index in range(len(headings))]
        self._widths = self._natural

    @property
    def length(self) -> int:
        return len(self.items)

    @property
    def text(self) -> list[str]:
        return [*self._preface, *("\t".join(item.cells) for item in self.items)]

    def when_empty(self) -> list[str]:
        return [*self._preface, self._empty]

    def heading(self, width: int) -> list[Line]:
        widths = self._widths = list(self._natural)
        flexible = [index for index, heading in enumerate(self._headings) if heading[0] == "*"]
        excess = sum(widths) + 2 * len(widths) - 1 - width
        while excess > 0 and flexible and widths[widest := max(flexible, key=widths.__getitem__)] > _MIN_FLEXIBLE_CELLS:
            cut = max(excess // 2, 1) if len(flexible) > 1 else excess
            cut = min(cut, widths[widest] - _MIN_FLEXIBLE_CELLS)
            widths[widest], excess = widths[widest] - cut, excess - cut
        preface = [[Segment(piece, self.palette.text)] for line in self._preface for piece in _wrap(f" {line}", width)]
        names = self._cells([heading.lstrip(">*") for heading in self._headings])
        return [*preface, *[[]] * bool(preface), [Segment(names, self.palette.muted)]]

    def _cells(self, cells: Sequence[str]) -> str:
        columns = zip(cells, self._headings, self._widths, strict=True)
        return " " + "  ".join(
            text.rjust(width) if heading[0] == ">" else fit_cell(text, width) for text, heading, width in columns
        )

    def row(self, index: int, width: int) -> Line:
        return [Segment(self._cells(self.items[index].cells), self.palette.text)]


class Page(Screen[None]):
    def __init__(self, title: str, body: TextRows | TableRows, regroup: Opener | None = None) -> None:
        super().__init__(title)
        self.body, self._regroup = body, regroup
        self._keys = KeyBar()
        hints = [("back", "back"), ("copy", "copy")]
        if isinstance(body, TableRows):
            hints[:0] = [("choose", "open"), *([("sort", "regroup")] if regroup else [])]
        self._keys.hints = hints
        body.entitle(title)

    def compose(self) -> ComposeResult:
        yield self.body
        yield self._keys

    def replace_text(self, text: list[str]) -> None:
        if isinstance(self.body, TextRows):
            self.body.text = text
            if self.body.is_attached:
                self.body.redraw()

    async def action_drill(self) -> None:
        if isinstance(self.body, TableRows) and (opener := self.body.items[self.body.cursor].open):
            await opener()

    async def action_sort(self) -> None:
        if self._regroup:
            await self._regroup()

    def action_back(self) -> None:
        if self.is_current:
            self.app.pop_screen()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.get_selected_text() or "\n".join(self.body.text))
        self._keys.say("Copied, if your terminal lets programs set the clipboard.")
