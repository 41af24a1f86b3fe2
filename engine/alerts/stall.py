"""Open work that has gone silent, or has been blocked on the user for long."""

import re
from itertools import pairwise

from agenteye.engine import units
from agenteye.engine.alerts.alert import AlertBook, Evidence
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.model import Span
from agenteye.engine.news import News
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.status import Status
from agenteye.engine.state.tasks import Task

SILENT, DEAD = 0.7, 0.8
# While one of these is open it is the sub-agent that works, or stalls.
_DELEGATES = re.compile(r"(?i)agent|^task$|^wait|workflow")


class StallRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._timing = engine.config.timing
        self._open: Recent[str, int] = Recent(2 * MAX_TRACKED)
        self._blocked: Recent[str, tuple[float, bool]] = Recent(MAX_TRACKED)  # since when, and whether seen live
        self._heard: Recent[str, float] = Recent(MAX_TRACKED)
        self._began = engine.clock()

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        self._blocked.pop(task.id, None)
        if status.state == "blocked":
            self._blocked.put(task.id, (max(status.since, task.active_at if live else 0), live))
        if status.state != "stalled":
            self.book.resolve(self._open.pop(task.id, None))
        elif not self._delegating(task):
            self._raise(task, status, live)

    def on_tick(self, now: float) -> None:
        for identity, (since, live) in list(self._blocked.items()):
            due, task = since + self._timing.blocked_seconds, self.engine.tasks.named(identity)
            if task and due < now and task.host not in self.engine.down:
                del self._blocked[identity]
                self._raise(task, self.engine.status(task), live or due > self._began)

    def _delegating(self, task: Task) -> bool:
        below = (self.engine.tasks.get(key) for key in self.engine.tasks.family(task.key)[1:])
        return any(child and child.seen and child.state in ("working", "blocked") for child in below)

    def _raise(self, task: Task, status: Status, live: bool) -> None:
        call, since = status.call, task.last_at or 0
        alert = self.book.begin("stall", task.id, "", since, call.id if call else since)
        doing = f"{call.name} {call.summary}".strip() if call else "the model's reply"
        if status.state == "blocked":
            alert.message = f"blocked on you for over {units.age(self._timing.blocked_seconds)}: {status.line}"
        elif status.guess:
            alert.message = f"silent for over {units.age(self._timing.stall_seconds)}, waiting on {doing}"
        else:
            alert.message = f"its process ended while it was waiting on {doing}"
        alert.severity, alert.count = DEAD if status.state == "stalled" and not status.guess else SILENT, 1
        alert.evidence = [Evidence(call.start if call else since, doing, call.id if call else None)]
        alert.open_until = task.active_at + self._timing.abandoned_hours * 3600
        self._open.put(task.id, alert.key)
        self.book.publish(alert, live)

    def review(self, news: News, finished: list[Span]) -> None:
        """Finds the stalls that are already over, which a monitor running at the time would have raised."""
        shortest = min(self._timing.stall_seconds, self._timing.blocked_seconds)
        for span in finished:
            if (span.end or 0) - (span.asked_at or span.start or span.end or 0) > shortest and not span.summed:
                self._past_stall(span, news)
        for task in news.tasks:
            self._heard.put(task.id, task.last_at or 0)

    def _past_stall(self, span: Span, news: News) -> None:
        start, end = span.asked_at or span.start or 0, span.end or 0
        if _DELEGATES.search(span.name or "") or any(other.parent == span.id for _, other in news.spans):
            return
        times = [at for _, other in news.spans if other.task == span.task for at in (other.start, other.end)]
        times += [note.at for note in news.notes if note.task == span.task]
        heard = self._heard.get(span.task, 0)
        start = heard if start < heard < end else start
        moments = sorted({start, end, *(at for at in times if at and start < at < end)})
        since, until = max(pairwise(moments), key=lambda pair: pair[1] - pair[0])
        blocked = span.asked_at is not None or span.gate in ("question", "approval")
        if until - since > (self._timing.blocked_seconds if blocked else self._timing.stall_seconds):
            alert = self.book.begin("stall", span.task, "", since, span.id if span.kind == "tool" else since)
            doing = f"{span.name or 'the model'} {span.summary or ''}".strip()
            alert.message = f"was {'blocked on you' if blocked else 'silent'} for {units.age(until - since)}: {doing}"
            alert.severity, alert.count, alert.last_at, alert.open_until = SILENT, 1, until, until
            alert.evidence = [Evidence(since, doing, span.id)]
            self.book.publish(alert, live=False)
