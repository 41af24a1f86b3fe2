"""The bottom line: the keys that matter just now, or for a few seconds a message."""

from rich.segment import Segment
from textual.reactive import reactive
from textual.timer import Timer

from agenteye.tui.text import fit, joined, width_of
from agenteye.tui.widgets import Line, Lines

_MESSAGE_SECONDS = 4
COPIED = "Copied, if your terminal lets programs set the clipboard."


class KeyBar(Lines):
    quit_word = reactive("quit", repaint=False, init=False)

    def __init__(self) -> None:
        super().__init__("keys")
        # Actions with a word for each, the most useful first.
        self.hints: list[tuple[str, str]] = []
        self._message = ""
        self._timer: Timer | None = None

    def watch_quit_word(self) -> None:
        self.redraw()

    def say(self, message: str) -> None:
        self._message = message
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_MESSAGE_SECONDS, lambda: self.say("")) if message else None
        self.redraw()

    def lines(self, width: int, height: int) -> list[Line]:
        palette = self.palette
        if self._message:
            return [[Segment(fit(f" {self._message}", width), palette.heading)]]

        def hint(action: str, word: str) -> Line:
            return [Segment(self.host.key_for(action), palette.heading), Segment(f" {word}", palette.muted)]

        gap = Segment("  ", palette.text)
        always = joined([hint("help", "help"), hint("quit", self.quit_word)], gap, width)
        rest = joined([hint(*pair) for pair in self.hints], gap, width - width_of(always) - 4)
        filler = Segment(" " * (width - width_of(rest) - width_of(always) - 2), palette.text)
        return [[Segment(" ", palette.text), *rest, filler, *always]]
