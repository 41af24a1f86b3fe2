"""What opens on top of the main screen: a page of text, or a list to choose from."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.selection import Selection
from textual.strip import Strip

from agenteye.engine.views.pages import DIFF_HEADING
from agenteye.tui.keybar import COPIED, KeyBar
from agenteye.tui.text import fit_cell, wrapped
from agenteye.tui.widgets import Line, Rows

if TYPE_CHECKING:
    from agenteye.tui.app import MonitorApp

Opener = Callable[[], Awaitable[None]]
_MIN_FLEXIBLE_CELLS = 8


class Item(NamedTuple):
    cells: Sequence[str]
    open: Opener | None = None
    # The one whose conversation it belongs to.
    task: str | None = None


class TextRows(Rows):
    """Text that scrolls, wrapped to the width. Unindented lines are headings."""

    ALLOW_SELECT = True

    def __init__(self, text: list[str]) -> None:
        super().__init__()
        self.text = text
        self._wrapped: list[str] = []
        # For each of those: "#" for a heading, "+" or "-" for a line of a diff.
        self._kinds: list[str] = []
        self._wrapped_for: tuple[int, int] | None = None

    @property
    def length(self) -> int:
        """The places that the top of the view can be at."""
        return max(len(self._wrapped) - self.size.height + 1, 1)

    def lines(self, width: int, height: int) -> list[Line]:
        if self._wrapped_for != (width, id(self.text)):
            self._wrapped_for = (width, id(self.text))
            self._wrap(width - 1)
        self.top = self.cursor = min(self.cursor, self.length - 1)
        shown = self._wrapped[self.top : self.top + height]
        self.entitle(self._titles[0], f"{self.top + len(shown):,}/{len(self._wrapped):,}" * (self.length > 1))
        styles = {"#": self.palette.heading, "+": self.palette.good, "-": self.palette.error}
        kinds = self._kinds[self.top : self.top + height]
        return [
            [Segment(f" {line}", styles.get(kind, self.palette.text))] for line, kind in zip(shown, kinds, strict=True)
        ]

    def _wrap(self, width: int) -> None:
        self._wrapped, self._kinds, in_diff = [], [], False
        for line in self.text:
            is_heading = line[:1] != " "
            in_diff = line.startswith(DIFF_HEADING) if is_heading else in_diff
            self._wrapped += (pieces := wrapped(line, width))
            self._kinds += ["#" if is_heading else line[2:3] * in_diff] * len(pieces)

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


class TableRows(Rows):
    """Its headings are marked as a `Listing`'s."""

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
        preface = [
            [Segment(piece, self.palette.text)] for line in self._preface for piece in wrapped(f" {line}", width)
        ]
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
    def __init__(self, title: str, body: TextRows | TableRows) -> None:
        super().__init__(title)
        self.body, self.keys = body, KeyBar()
        items = body.items if isinstance(body, TableRows) else []
        self.keys.hints = [
            *[("choose", "open")] * any(item.open for item in items),
            *[("conversation", "read")] * any(item.task for item in items),
            *(("back", "back"), ("copy", "copy")),
        ]
        body.entitle(title)

    def compose(self) -> ComposeResult:
        yield self.body
        yield self.keys

    def replace_text(self, text: list[str]) -> None:
        if isinstance(self.body, TextRows):
            self.body.text = text
            if self.body.is_attached:
                self.body.redraw()

    async def action_drill(self) -> None:
        if isinstance(self.body, TableRows) and (opener := self.body.items[self.body.cursor].open):
            await opener()

    async def action_conversation(self) -> None:
        if isinstance(self.body, TableRows) and self.body.items and (task := self.body.items[self.body.cursor].task):
            await cast("MonitorApp", self.app).conversations.read(task)

    def action_back(self) -> None:
        if self.is_current:
            self.app.pop_screen()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.get_selected_text() or "\n".join(self.body.text))
        self.keys.say(COPIED)


def menu(app: "MonitorApp", title: str, headings: list[str], choices: Sequence[tuple[Sequence[str], Opener]]) -> None:
    """It closes at a choice, which is then carried out behind the keys' back."""

    async def choose(work: Opener) -> None:
        app.pop_screen()
        app.run_worker(work())

    items = [Item(cells, partial(choose, work)) for cells, work in choices]
    app.push_screen(Page(title, TableRows(headings, items, [], "")))
