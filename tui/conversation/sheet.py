"""What these screens share: a body, a line that is typed on or tells of the body, and the keys."""

from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from agenteye.tui.keybar import KeyBar
from agenteye.tui.keys import Scope
from agenteye.tui.text import fit
from agenteye.tui.widgets import Bar, Rows

if TYPE_CHECKING:
    from agenteye.tui.app import MonitorApp

MAX_TYPED_CHARS = 200


class Sheet(Screen[None]):
    # Whose keys it takes, besides a list's and "back".
    scopes: tuple[Scope, ...] = ()

    def __init__(self, name: str, body: Rows) -> None:
        super().__init__(name)
        self.body, self.about, self.keys = body, Bar("about"), KeyBar()
        self.typed, self.typing = "", False

    @property
    def host(self) -> "MonitorApp":
        return cast("MonitorApp", self.app)

    def compose(self) -> ComposeResult:
        yield self.body
        yield self.about
        yield self.keys

    def on_mount(self) -> None:
        self.describe()

    def on_resize(self) -> None:
        self.describe()

    def on_screen_resume(self) -> None:
        self.describe()

    def on_rows_moved(self) -> None:
        self.describe()

    def hints(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def remark(self) -> str:
        return ""

    def describe(self) -> None:
        if not self.keys.is_attached:
            return
        palette = self.host.palette
        line = [Segment(fit(f" {self.remark()}", self.size.width), palette.muted)]
        if self.typing:
            line = [Segment(f" /{self.typed[3 - self.size.width :]}", palette.strong), Segment("█", palette.accent)]
        self.about.show([line])
        self.keys.hints = self.hints()
        self.keys.redraw()

    def say(self, message: str) -> None:
        self.keys.say(message)

    def type_key(self, event: events.Key) -> bool:
        """False if the key is not for the line."""
        words = self.typed.rstrip().rpartition(" ")
        edits = {"backspace": self.typed[:-1], "ctrl+u": "", "ctrl+w": words[0] + words[1]}
        if not (self.typing and (event.is_printable or event.key in edits)):
            return False
        self._retype(edits.get(event.key, self.typed + (event.character or "")))
        return True

    def on_paste(self, event: events.Paste) -> None:
        if self.typing:
            self._retype(self.typed + "".join(filter(str.isprintable, " ".join(event.text[:1000].split()))))

    def _retype(self, text: str) -> None:
        self.typed = text[:MAX_TYPED_CHARS]
        self.retyped()
        self.describe()

    def retyped(self) -> None:
        """The line has changed."""

    def action_back(self) -> None:
        if self.is_current:
            self.app.pop_screen()
