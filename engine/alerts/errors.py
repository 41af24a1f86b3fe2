"""A program's own error lines: like ones close in time are one alert, and a burst or a fatal line is an alarm."""

import re

from agenteye.engine.alerts.alert import Alert
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.causes import Cause
from agenteye.engine.alerts.failures import Failure, gist_of
from agenteye.engine.alerts.incidents import Incidents
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.history.task import Task
from agenteye.engine.model import Note
from agenteye.engine.pipeline import Engine

FATAL, BURST, SEVERAL, SINGLE = 0.9, 0.7, 0.6, 0.3
# What fails this soon after an error failed of it, whatever words it uses.
AT_ONCE_SECONDS = 5
MAX_SORTS = 500
_EXIT = re.compile(r"exited with (?:status|code) -?\d")


def burst_severity(count: int, needed: int) -> float:
    return round(min(BURST + 0.02 * (count - needed), FATAL), 2)


class ErrorsRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook, task: Task, incidents: Incidents) -> None:
        super().__init__(engine, book, task, incidents)
        self._open: Recent[tuple[str, Cause | None], int] = Recent(MAX_SORTS)

    def on_line(self, note: Note, failure: Failure | None) -> None:
        if failure is None or failure.origin == "model" or self.incidents.is_spoken_for(failure):
            return
        alert = self._ended_by(failure) or self._count(failure)
        if failure.origin == "fatal":
            alert.severity, alert.ended_task = max(alert.severity, FATAL), True
        self.incidents.grown(alert)

    def _ended_by(self, failure: Failure) -> Alert | None:
        """A line that only says that the program has exited is the end of the error before it."""
        before = self.incidents.latest
        if not before or failure.origin != "fatal" or failure.at - before.at > AT_ONCE_SECONDS:
            return None
        alert = self.incidents.speaker_of([before.trace]) if _EXIT.search(failure.said) else None
        if alert:
            alert.add(failure.evidence)
        return alert

    def _count(self, failure: Failure) -> Alert:
        at, window, burst = failure.at, self.settings.error_window_seconds, self.settings.error_burst
        alert = self.book.get(self._open.get(failure.like))
        if alert is None or not alert.first_at - window <= at <= alert.last_at + window:
            alert = self.book.begin("errors", self.task.id or None, failure.like, at, failure.trace)
            alert.message, alert.cause = failure.said, failure.cause
            alert.gist = gist_of("errors", failure.said, failure.cause)
        self._open.put(failure.like, alert.key)
        self.incidents.add(alert, failure)
        dense = sum(abs(at - (item.at or at)) <= window for item in alert.evidence)
        if max(dense, alert.count if at - alert.first_at <= window else 0) >= burst:
            severity = burst_severity(max(dense, burst), burst)
        else:
            severity = round(min(SINGLE + 0.1 * (dense - 1), SEVERAL), 2)
        alert.severity = max(alert.severity, severity)
        return alert
