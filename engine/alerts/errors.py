"""Like errors close in time are one alert. A burst or a fatal line is an alarm; one failed command is not."""

from agenteye.engine.alerts.alert import Alert, Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.causes import Cause, cause_of
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.history.task import Task
from agenteye.engine.model import Note, Span
from agenteye.engine.pipeline import Engine

FATAL, TASK_FAILED, BURST, SEVERAL, SINGLE = 0.9, 0.8, 0.7, 0.6, 0.3
# An agent that fails this soon after an error failed of it, whatever words it uses.
_AT_ONCE_SECONDS = 5
_MAX_SORTS = 500


class ErrorsRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook, task: Task) -> None:
        super().__init__(engine, book, task)
        self._open: Recent[tuple[str, Cause | None], int] = Recent(_MAX_SORTS)
        self._latest: int | None = None
        self._ended_at = 0.0
        # A burst is told of once, when it has been seen whole.
        self._untold: Recent[int, None] = Recent(_MAX_SORTS)

    def on_line(self, note: Note, call: Span | None) -> None:
        if note.level in ("error", "fatal") and note.template is not None:
            self._grown(self._count(note, call))

    def on_pause(self) -> None:
        while self._untold:
            self._tell()

    def _grown(self, alert: Alert) -> None:
        self.book.keep(alert)
        if len(self._untold) == _MAX_SORTS:
            self._tell()
        self._untold.setdefault(alert.key)

    def _tell(self) -> None:
        if alert := self.book.get(self._untold.popitem(last=False)[0]):
            self.publish(alert)

    def _count(self, note: Note, call: Span | None) -> Alert:
        at, window, cause = note.at or self.task.first_at or 0, self.settings.error_window_seconds, cause_of(note.text)
        # A template masks numbers, but HTTP 401 and HTTP 503 are not alike.
        sort = (note.template or "", cause)
        alert = self.book.get(self._open.get(sort))
        if alert is None or not alert.first_at - window <= at <= alert.last_at + window:
            alert = self.book.begin("errors", note.task, sort, at, note.key)
        self._latest = self._open.put(sort, alert.key)
        line = note.text.partition("\n")[0][:300]
        alert.add(Evidence(at, line, note.span, note.key))
        alert.count += 1
        alert.message, alert.cause = alert.message or line, cause
        dense = sum(abs(at - (item.at or at)) <= window for item in alert.evidence)
        burst = self._burst(cause, call)
        if note.level == "fatal":
            severity = FATAL
        elif burst and max(dense, alert.count if at - alert.first_at <= window else 0) >= burst:
            severity = min(BURST + 0.02 * max(dense - burst, 0), FATAL)
        else:
            severity = min(SINGLE + 0.1 * (dense - 1), SEVERAL)
        alert.severity = max(alert.severity, round(severity, 2))
        return alert

    def _burst(self, cause: Cause | None, call: Span | None) -> int | None:
        """How many make an alarm. Failing tests and misjudged edits are an agent's ordinary work."""
        if call is None:
            return self.settings.error_burst
        # The loop rule speaks for a call that fails the same way again.
        if call.same_outcome or cause == "code":
            return None
        return self.settings.error_burst * (1 if cause else 2)

    def on_failure(self, at: float, reason: str | None) -> None:
        """An agent that has given up is an alarm: the error that it ended on, or else one of its own."""
        if abs(at - self._ended_at) < 1:
            return
        self._ended_at, alert = at, self.book.get(self._latest)
        if alert is None or not self._explains(alert, at, reason):
            alert = self.book.begin("errors", self.task.id, "failed", at, at)
            alert.count, alert.message = 1, f"failed: {reason or 'no reason was logged'}"
            alert.cause, alert.evidence = cause_of(alert.message), [Evidence(at, alert.message)]
        alert.severity, alert.ended_task = max(alert.severity, TASK_FAILED), True
        self._grown(alert)

    def _explains(self, alert: Alert, at: float, reason: str | None) -> bool:
        apart = abs(at - alert.last_at)
        if reason is None or reason in alert.message:
            return apart <= self.settings.error_window_seconds
        cause = cause_of(reason)
        if cause and cause == alert.cause:
            return apart <= self.settings.error_window_seconds
        return cause is None and apart <= _AT_ONCE_SECONDS
