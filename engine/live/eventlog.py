"""The rolling event log. What falls out of it is still in every total, and can still be opened."""

from collections import deque

from msgspec import Struct

from agenteye.engine import units
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.model import Level, Note, Span, key_of
from agenteye.engine.pipeline import Engine

_LINE_CHARS = 200


class Event(Struct, gc=False, eq=False):
    at: float | None
    task: str | None
    task_name: str
    level: Level
    text: str
    span: str | None
    note: int | None
    # From 0 up to 100: the line shows while the sampling rate is above it. An error's is below 0.
    lot: float

    @property
    def is_error(self) -> bool:
        return self.level in ("error", "fatal")


class EventLog(Listener):
    """History comes first, in the order of its times; then what arrived while watching, as it came."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._size = engine, engine.config.event_log_size
        self._live: deque[Event] = deque(maxlen=self._size)
        self._past: list[Event] = []
        self._past_sorted = True
        # History older than this would be evicted at once.
        self._floor = 0.0
        # Lines ever added, which also tells a viewer whether anything is new.
        self.added = 0

    def on_changes(self, news: ChangeSet) -> None:
        floor = 0.0 if news.origin.live else self._floor
        if floor and all((task.last_at or 0) < floor for task in news.tasks):
            return
        names = {task.id: task.label for task in news.tasks}
        events = [
            self._event(span.start if span.kind == "turn" else span.at, span.task, names, "info", text, span.id, None)
            for old, span in news.spans
            if (span.at or 0) >= floor and (text := _describe(old, span))
        ]
        events += [self._of_note(note, names) for note in news.notes if (note.at or 0) >= floor and not note.streamed]
        self.added += len(events)
        if news.origin.live:
            self._live += sorted(events, key=_time) if all(event.at for event in events) else events
        else:
            self._past += events
            self._past_sorted = False
        excess = len(self._past) + len(self._live) - self._size
        if self._past and excess > (0 if self._past_sorted else self._size // 4):
            self._tidy()

    def events(self, sample: float, text: str = "") -> list[Event]:
        self._tidy()
        events = [*self._past, *self._live]
        if sample < 100:
            events = [event for event in events if event.lot < sample]
        if text:
            wanted = text.casefold()
            events = [event for event in events if wanted in f"{event.level} {event.task_name} {event.text}".casefold()]
        return events

    def _tidy(self) -> None:
        if not self._past_sorted:
            self._past.sort(key=_time)
            self._past_sorted = True
        excess = len(self._past) + len(self._live) - self._size
        if excess > 0 and self._past:
            self._floor = _time(self._past[excess - 1])
            del self._past[:excess]

    def _of_note(self, note: Note, names: dict[str, str]) -> Event:
        line = note.text.partition("\n")[0]
        text = f"{note.source}: {line}" if note.source else line
        return self._event(note.at, note.task, names, note.level, text, note.span, note.key)

    def _event(
        self,
        at: float | None,
        task: str | None,
        names: dict[str, str],
        level: Level,
        text: str,
        span: str | None,
        note: int | None,
    ) -> Event:
        if task and task not in names:
            known = self._engine.tasks.named(task)
            names[task] = known.label if known else task
        # A call's start and end draw the same lot.
        lot = -1.0 if level in ("error", "fatal") else ((note or key_of(span or "")) >> 8) % 10_000 / 100
        return Event(at, task, names.get(task or "", ""), level, text[:_LINE_CHARS], span, note, lot)


def _time(event: Event) -> float:
    return event.at or 0.0


def _describe(old: Span | None, span: Span) -> str | None:
    """A failure has a note of its own."""
    ended = span.end is not None and not (old and old.end is not None)
    if span.failed or span.subagent or span.kind is None or not (ended or old is None):
        return None
    if span.kind == "turn":
        return f"› {span.summary or 'turn'}" if old is None else None
    took = f" · {units.duration(span.end - span.start)}" if span.end and span.start else ""
    if span.kind == "model" and span.usage:
        tokens = f"{units.count(span.usage.prompt)} in, {units.count(span.usage.output)} out"
        return f"◆ {span.model or span.name or 'model'} {tokens}{took}"
    return f"{'✓' if ended else '▸'} {span.name or span.kind} {span.summary or ''}".rstrip() + took
