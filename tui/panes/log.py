"""The event log. It follows the newest line until the user moves up."""

import time

from rich.segment import Segment

from agenteye.engine import units
from agenteye.engine.live.eventlog import Event
from agenteye.engine.views.snapshot import Snapshot
from agenteye.tui.text import fit
from agenteye.tui.widgets import Line, Rows

_LEVEL_MARKS = {"warning": "warn ", "error": "✗ ", "fatal": "✗ FATAL "}


class LogPane(Rows):
    def __init__(self) -> None:
        super().__init__("log")
        self._events: list[Event] = []
        self._following = True
        self._sample, self._filter = 100.0, ""

    @property
    def length(self) -> int:
        return len(self._events)

    @property
    def selected(self) -> Event | None:
        return self._events[min(self.cursor, len(self._events) - 1)] if self._events else None

    def show(self, snapshot: Snapshot) -> None:
        before, events = self.selected, snapshot.events
        view = (snapshot.sample, snapshot.query.log_filter)
        if events is self._events and view == (self._sample, self._filter):
            return
        self._events, self._sample, self._filter = events, snapshot.sample, snapshot.query.log_filter
        if self._following:
            self.cursor = len(events) - 1
        elif before:
            cursor = events.index(before) if before in events else 0
            self.cursor, self.top = cursor, self.top + cursor - self.cursor
        self._entitle()
        self.redraw()

    def moved(self) -> None:
        self._following = self.cursor >= self.length - 1
        self._entitle()

    def _entitle(self) -> None:
        behind = f"{self.length - 1 - self.cursor:,} newer ({self.host.key_for('last')} follows)"
        sampled = f"{self._sample:g}% and all errors" * (self._sample < 100)
        self.entitle_with(
            "Events", f"/{self._filter}" * bool(self._filter), sampled, "following" if self._following else behind
        )

    def to_error(self, forward: bool) -> bool:
        order = (
            range(self.cursor + 1, self.cursor + self.length + 1)
            if forward
            else range(self.cursor - 1, self.cursor - self.length - 1, -1)
        )
        found = next((index % self.length for index in order if self._events[index % self.length].is_error), None)
        if found is not None:
            self.move_to(found)
        return found is not None

    def when_empty(self) -> list[str]:
        if self._filter:
            return ["No line matches."]
        return ["No errors; the rest is sampled out." if self._sample < 100 else "No events yet."]

    def row(self, index: int, width: int) -> Line:
        event, palette = self._events[index], self.palette
        ordinary = palette.muted if self._sample < 100 or event.level == "debug" else palette.text
        style = palette.error if event.is_error else palette.warning if event.level == "warning" else ordinary
        when = units.clock_or_date(event.at, self.host.zone, time.time()) if event.at else ""
        head = f"{when:<8} {fit(event.task_name, min(width // 5, 24))} "
        text = _LEVEL_MARKS.get(event.level, "") + event.text
        return [Segment(head, palette.muted), Segment(fit(text, width - Segment(head).cell_length), style)]
