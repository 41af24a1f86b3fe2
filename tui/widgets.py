"""The two kinds of widget that everything is drawn with. Both repaint only the lines that changed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from agenteye.tui.theme import Palette

if TYPE_CHECKING:
    from agenteye.tui.app import MonitorApp

Line = list[Segment]
_WHEEL_ROWS = 3


class Lines(Widget):
    """Whatever `lines` returns."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: list[Line] = []
        self._drawn_at, self._blank = Size(), Style()
        self._titles = ("", "")

    @property
    def host(self) -> "MonitorApp":
        return cast("MonitorApp", self.app)

    @property
    def palette(self) -> Palette:
        return self.host.palette

    def lines(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        before, blank, (width, height) = self._drawn, self._blank, self.size
        self._draw()
        changed = [y for y in range(height) if before[y : y + 1] != self._drawn[y : y + 1]]
        if self._blank is not blank:
            self.refresh()
        elif changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def _draw(self) -> None:
        width, height = self._drawn_at = self.size
        self._blank = self.palette.text
        self._drawn = self.lines(width, height)[:height] if width and height else []

    def entitle(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._titles:
            self._titles = (title, subtitle)
            self._show_titles()

    def entitle_with(self, *parts: str | None) -> None:
        self.entitle(" · ".join(filter(None, parts)))

    def _show_titles(self) -> None:
        # Textual pads a title only on a frame that has corners.
        pad = "" if self.styles.border_left[0] else " "
        end = "" if self.styles.border_right[0] else " "
        self.border_title, self.border_subtitle = (Content(pad + text + end) if text else None for text in self._titles)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_at != self.size:
            self._draw()
            self._show_titles()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return Strip(self._drawn[y] if y < len(self._drawn) else []).adjust_cell_length(
            self._drawn_at.width, self._blank
        )


class Bar(Lines):
    """Lines that are given to it."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self._given: list[Line] = []

    def show(self, lines: Sequence[Line]) -> None:
        self._given = list(lines)
        self.redraw()

    def lines(self, width: int, height: int) -> list[Line]:
        return self._given


class Rows(Lines, can_focus=True):
    """A list of any length with a cursor. Only the rows in view are ever drawn."""

    class Moved(Message):
        pass

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.cursor = self.top = 0

    @property
    def length(self) -> int:
        raise NotImplementedError

    def row(self, index: int, width: int) -> Line:
        raise NotImplementedError

    @property
    def row_height(self) -> int:
        return 1

    def row_lines(self, index: int, width: int) -> list[Line]:
        """For rows that take `row_height` lines."""
        return [self.row(index, width)]

    def heading(self, width: int) -> list[Line]:
        """Lines that stay above the rows."""
        return []

    def when_empty(self) -> list[str]:
        return []

    def marks_cursor(self) -> bool:
        return self.has_focus

    def lines(self, width: int, height: int) -> list[Line]:
        palette, length = self.palette, self.length
        if not length:
            return [[Segment(f" {text}", palette.muted)] for text in self.when_empty()]
        lines = self.heading(width - 2)[: max(height - 1, 0)]
        lines = [[Segment(" ", palette.text), *line] for line in lines]
        room = max((height - len(lines)) // self.row_height, 1)
        self.cursor = max(min(self.cursor, length - 1), 0)
        self.top = max(min(max(self.top, self.cursor - room + 1), self.cursor, length - room), 0)
        for index in range(self.top, min(self.top + room, length)):
            here = index == self.cursor and self.marks_cursor()
            for number, text in enumerate(self.row_lines(index, width - 2)):
                line = [Segment("▸" if here and not number else " ", palette.heading), *text]
                if here and self.has_focus:
                    line = self.highlighted(Segment.adjust_line_length(line, width, palette.text))
                lines.append(line)
        return lines

    def highlighted(self, line: Line) -> Line:
        return [Segment(segment.text, (segment.style or self.palette.text) + self.palette.cursor) for segment in line]

    def move_to(self, index: int) -> None:
        self.cursor = max(min(index, self.length - 1), 0)
        self.moved()
        self.redraw()
        self.post_message(self.Moved())

    def moved(self) -> None:
        """The user has moved the cursor."""

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - max(self.size.height - 2, 1))

    def action_page_down(self) -> None:
        self.move_to(self.cursor + max(self.size.height - 2, 1))

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.length - 1)

    async def action_choose(self) -> None:
        if self.length:
            await self.screen.run_action("drill")

    def on_focus(self) -> None:
        self.redraw()

    def on_blur(self) -> None:
        self.redraw()

    async def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        row = (spot.y - len(self.heading(self.size.width - 2))) // self.row_height if spot and self.length else -1
        if 0 <= row < self.length - self.top:
            self.move_to(self.top + row)
            if event.chain > 1:
                await self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self.move_to(self.cursor + _WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.move_to(self.cursor - _WHEEL_ROWS)
