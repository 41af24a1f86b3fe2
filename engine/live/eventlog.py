"""The rolling event log. What falls out of it is still in every total, and can still be opened."""

from collections import deque

from msgspec import Struct

from agenteye.engine import units
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.history.spans import SpanChange
from agenteye.engine.live.recap import Recap, Records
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

    def __init__(self, engine: Engine, recap: Recap) -> None:
        self._engine, self._recap, self._size = engine, recap, engine.config.event_log_size
        self._live: deque[Event] = deque(maxlen=self._size)
        self._past: list[Event] = []
        self._recapped: Records | None = None
        self._version = 0

    def on_changes(self, news: ChangeSet) -> None:
        events = self._events_of(news.spans, news.notes, {task.id: task.label for task in news.tasks})
        self._live += sorted(events, key=_time) if all(event.at for event in events) else events
        self._version += bool(events)

    def version(self) -> int:
        """Rises whenever the lines change."""
        if (records := self._recap.records()) is not self._recapped:
            told = {event.note or event.span for event in self._live}
            events = self._events_of([(None, span) for span in records.spans], records.notes, {})
            self._past = sorted((event for event in events if (event.note or event.span) not in told), key=_time)
            self._recapped, self._version = records, self._version + 1
        return self._version

    def events(self, sample: float, text: str = "") -> list[Event]:
        self.version()
        events = [*self._past, *self._live][-self._size :]
        if sample < 100:
            events = [event for event in events if event.lot < sample]
        if text:
            wanted = text.casefold()
            events = [event for event in events if wanted in f"{event.level} {event.task_name} {event.text}".casefold()]
        return events

    def _events_of(self, spans: list[SpanChange], notes: list[Note], names: dict[str, str]) -> list[Event]:
        events = [
            self._event(span.start if span.kind == "turn" else span.at, span.task, names, "info", text, span.id, None)
            for old, span in spans
            if (text := _describe(old, span))
        ]
        return events + [self._of_note(note, names) for note in notes if not note.streamed]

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
