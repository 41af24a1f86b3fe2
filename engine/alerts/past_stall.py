"""The stalls that are already over, which a monitor running at the time would have raised."""

import re
from itertools import pairwise

from agenteye.engine import units
from agenteye.engine.alerts.alert import Alert, Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.alerts.stall import MILD
from agenteye.engine.history.task import Task
from agenteye.engine.model import Span
from agenteye.engine.pipeline import Engine

# While one of these is open it is the sub-agent that works, or stalls.
_DELEGATES = re.compile(r"(?i)agent|^task$|workflow")
_MAX_SEARCHED = 20


class PastStallRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook, task: Task) -> None:
        super().__init__(engine, book, task)
        self._timing = engine.config.timing
        self._shortest = min(self._timing.stall_seconds, self._timing.blocked_seconds)

    def on_call(self, span: Span) -> None:
        start, end = span.asked_at or span.start or span.end or 0, span.end or 0
        if end - start <= self._shortest or span.summed or _DELEGATES.search(span.name or ""):
            return
        since, until = max(pairwise(self._signs_of_life(start, end)), key=lambda pair: pair[1] - pair[0])
        blocked = span.gate in ("question", "approval") or (span.asked_at is not None and until <= (span.start or 0))
        if until - since > (self._timing.blocked_seconds if blocked else self._timing.stall_seconds):
            alert = self._alert(start, since, end)
            doing = f"{span.name} {span.summary or ''}".strip() if span.kind == "tool" else "the model's reply"
            alert.message = f"was {'blocked on you' if blocked else 'silent'} for {units.age(until - since)}: {doing}"
            alert.severity, alert.first_at, alert.last_at, alert.count = MILD, since, until, 1
            alert.open_until, alert.passing = 0, False
            alert.evidence = [Evidence(since, doing, span.id)]
            self.book.publish(alert, live=False)

    def _alert(self, start: float, since: float, end: float) -> Alert:
        """One silence is one alert, however many calls were open in it, and whether or not it was seen at the time."""
        stalls = (alert for alert in self.book.of_tasks([self.task.key], _MAX_SEARCHED) if alert.kind == "stall")
        same = next((alert for alert in stalls if start <= alert.first_at <= end), None)
        return same or self.book.begin("stall", self.task.id, "", since, since)

    def _signs_of_life(self, start: float, end: float) -> list[float]:
        self.task.minds_family, engine = True, self.engine
        family = engine.tasks.family(self.task.key)
        times = engine.spans.times_within(family, start, end) + engine.notes.times_within(family, start, end)
        return [start, *sorted(at for at in times if start < at < end), end]
