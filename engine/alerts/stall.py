"""Open work that has gone silent, or has been blocked on the user for long."""

import re
from itertools import pairwise

from agenteye.engine import units
from agenteye.engine.alerts.alert import Alert, AlertBook, Evidence
from agenteye.engine.alerts.loop import is_waiting
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet
from agenteye.engine.live.status import Status
from agenteye.engine.model import Span, key_of
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.spans import decode_span
from agenteye.engine.state.tasks import Task

# `MILD` is for a silence that has a harmless reading, or that is over.
MILD, SILENT, DEAD = 0.5, 0.7, 0.8
# A model may think for minutes, so its silence becomes an alarm after this many times the usual.
_MODEL_PATIENCE = 2
# While one of these is open it is the sub-agent that works, or stalls.
_DELEGATES = re.compile(r"(?i)agent|^task$|workflow")
# The latest spans and lines that are searched for signs of life during a long call.
_MAX_SIGNS = 1500


class StallRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._timing = engine.config.timing
        self._latest: Recent[str, int] = Recent(2 * MAX_TRACKED)
        # When to look at a task again, on our clock.
        self._due: Recent[str, float] = Recent(2 * MAX_TRACKED)
        self._began = engine.clock()

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        self._due.pop(task.id, None)
        if status.state == "blocked":
            self._due.put(task.id, max(status.since, task.active_at if live else 0) + self._timing.blocked_seconds)
        if status.state != "stalled":
            self.book.resolve(self._latest.get(task.id))
        elif not self._delegating(task):
            self._raise(task, status, live)

    def on_tick(self, now: float) -> None:
        for identity, due in [item for item in self._due.items() if item[1] < now]:
            task = self.engine.tasks.named(identity)
            if task is None or task.host in self.engine.down:
                continue
            del self._due[identity]
            if (status := self.engine.status(task)).state in ("blocked", "stalled"):
                self._raise(task, status, live=due > self._began)

    def _delegating(self, task: Task) -> bool:
        below = (self.engine.tasks.get(key) for key in self.engine.tasks.family(task.key)[1:])
        return any(child and child.seen and child.state in ("working", "blocked") for child in below)

    def _alert(self, task: str, start: float, since: float, end: float) -> Alert:
        """One silence is one alert, however many calls were open in it."""
        alert = self.book.get(self._latest.get(task))
        if alert is None or not start <= alert.first_at <= end:
            alert = self.book.begin("stall", task, "", since, since)
        self._latest.put(task, alert.key)
        alert.count = 1
        return alert

    def _raise(self, task: Task, status: Status, live: bool) -> None:
        call, since, timing = status.call, task.last_at or 0, self._timing
        tool = call if call and call.kind == "tool" else None
        doing = f"{tool.name} {tool.summary}".strip() if tool else "the model's reply" if call else "its next step"
        alert = self._alert(task.id, since, since, since)
        if status.state == "stalled" and not status.guess:
            alert.severity, alert.message = DEAD, f"its process ended while it was waiting on {doing}"
        elif status.state == "blocked" or (tool and tool.gate in ("question", "approval")):
            what = status.line if status.state == "blocked" else doing
            alert.severity, alert.message = (
                SILENT,
                f"blocked on you for over {units.age(timing.blocked_seconds)}: {what}",
            )
        else:
            alert.severity = self._gravity(task, status)
            alert.message = f"silent for over {units.age(timing.stall_seconds)}, waiting on {doing}"
        alert.evidence = [Evidence(call.start if call else since, doing, call.id if call else None)]
        alert.open_until = task.active_at + timing.abandoned_hours * 3600
        self.book.publish(alert, live)

    def _gravity(self, task: Task, status: Status) -> float:
        call, now = status.call, self.engine.clock()
        if call and call.kind == "tool" and not is_waiting(call.name, call.summary):
            return SILENT
        due = task.active_at + _MODEL_PATIENCE * self._timing.stall_seconds
        if now <= due:
            self._due.put(task.id, due)
            return MILD
        # Clients log nothing when they are closed, so many an old log just stops between two calls.
        closed_long_ago = call is None and now > task.active_at + self._timing.abandoned_hours * 3600
        return MILD if closed_long_ago else SILENT

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        """Finds the stalls that are already over, which a monitor running at the time would have raised."""
        shortest = min(self._timing.stall_seconds, self._timing.blocked_seconds)
        for span in finished:
            start, end = span.asked_at or span.start or span.end or 0, span.end or 0
            if end - start > shortest and not (span.summed or _DELEGATES.search(span.name or "")):
                self._past_stall(span, start, end)

    def _past_stall(self, span: Span, start: float, end: float) -> None:
        since, until = max(pairwise(self._signs_of_life(span.task, start, end)), key=lambda pair: pair[1] - pair[0])
        blocked = span.gate in ("question", "approval") or (span.asked_at is not None and until <= (span.start or 0))
        if until - since > (self._timing.blocked_seconds if blocked else self._timing.stall_seconds):
            alert = self._alert(span.task, start, since, end)
            doing = f"{span.name} {span.summary or ''}".strip() if span.kind == "tool" else "the model's reply"
            alert.message = f"was {'blocked on you' if blocked else 'silent'} for {units.age(until - since)}: {doing}"
            alert.severity, alert.first_at, alert.last_at = MILD, since, until
            alert.open_until = min(until, self.engine.clock())
            alert.evidence = [Evidence(since, doing, span.id)]
            self.book.publish(alert, live=False)

    def _signs_of_life(self, task: str, start: float, end: float) -> list[float]:
        """From what is stored, not from the batch, so that it does not matter how the log was cut up."""
        family = self.engine.tasks.family(key_of(task))
        spans = list(map(decode_span, self.engine.spans.latest_of(family, _MAX_SIGNS)))
        notes = self.engine.notes.of_tasks(family, _MAX_SIGNS)
        for kept in (spans, notes):
            if len(kept) == _MAX_SIGNS:  # what came before these is unknown, not silent
                start = max(start, min(min(each.at or end for each in kept), end))
        times = [at for span in spans for at in (span.start, span.end)] + [note.at for note in notes]
        return [start, *sorted(at for at in times if at and start < at < end), end]
