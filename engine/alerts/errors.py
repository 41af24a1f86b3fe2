"""Like errors close in time are one alert. A burst or a fatal line is an alarm; one failed command is not."""

from typing import NamedTuple

from agenteye.engine.alerts.alert import Alert, AlertBook, Evidence
from agenteye.engine.alerts.causes import Cause, cause_of
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet
from agenteye.engine.model import Note, Span
from agenteye.engine.pipeline import Engine

FATAL, TASK_FAILED, BURST, SEVERAL, SINGLE = 0.9, 0.8, 0.7, 0.6, 0.3
# An agent that fails this soon after an error failed of it, whatever words it uses.
_AT_ONCE_SECONDS = 5


class _Ending(NamedTuple):
    task: str
    at: float
    reason: str | None


class ErrorsRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._open: Recent[tuple[str | None, str, Cause | None], int] = Recent(5 * MAX_TRACKED)
        self._latest: Recent[str | None, int] = Recent(MAX_TRACKED)
        self._ended_at: Recent[str, float] = Recent(5 * MAX_TRACKED)

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        errors = [note for note in news.notes if note.level in ("error", "fatal") and note.template is not None]
        calls = {span.id: span for span in finished if span.failed and span.kind == "tool"} if errors else {}
        touched: dict[int, Alert] = {}
        happenings: list[Note | _Ending] = [*errors, *_endings(news)]
        for each in sorted(happenings, key=lambda each: each.at or news.origin.modified):
            if isinstance(each, Note):
                alert: Alert | None = self._count(each, news.origin.modified, calls.get(each.span or ""))
            else:
                alert = self._ending(each)
            if alert:
                self.book.shelf.put(alert.key, touched.setdefault(alert.key, alert))
        for alert in touched.values():
            self.book.publish(alert, news.origin.live, lingers=True)

    def _count(self, note: Note, undated: float, call: Span | None) -> Alert:
        at, window, cause = note.at or undated, self.settings.error_window_seconds, cause_of(note.text)
        # A template masks numbers, but HTTP 401 and HTTP 503 are not alike.
        sort = (note.task, note.template or "", cause)
        alert = self.book.get(self._open.get(sort))
        if alert is None or not alert.first_at - window <= at <= alert.last_at + window:
            alert = self.book.begin("errors", note.task, sort[1:], at, note.key)
        self._open.put(sort, self._latest.put(note.task, alert.key))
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

    def _ending(self, ending: _Ending) -> Alert | None:
        """An agent that has given up is an alarm: the error that it ended on, or else one of its own."""
        task, at, reason = ending
        if abs(at - self._ended_at.get(task, 0)) < 1:  # its turn and its state both say so
            return None
        self._ended_at.put(task, at)
        alert = self.book.get(self._latest.get(task))
        if alert is None or not self._explains(alert, ending):
            alert = self.book.begin("errors", task, "failed", at, at)
            alert.count, alert.message = 1, f"failed: {reason or 'no reason was logged'}"
            alert.cause, alert.evidence = cause_of(alert.message), [Evidence(at, alert.message)]
        alert.severity, alert.ended_task = max(alert.severity, TASK_FAILED), True
        return alert

    def _explains(self, alert: Alert, ending: _Ending) -> bool:
        apart, reason = abs(ending.at - alert.last_at), ending.reason
        if reason is None or reason in alert.message:
            return apart <= self.settings.error_window_seconds
        cause = cause_of(reason)
        if cause and cause == alert.cause:
            return apart <= self.settings.error_window_seconds
        return cause is None and apart <= _AT_ONCE_SECONDS


def _endings(news: ChangeSet) -> list[_Ending]:
    """A task's state shows only how the batch left it; a failed turn shows an ending that it was resumed from."""
    failed = [task for task in news.tasks if task.state == "failed" and not task.passive]
    return [_Ending(task.id, task.state_at or task.last_at or 0, task.detail) for task in failed] + [
        _Ending(span.task, span.end, span.result)
        for old, span in news.spans
        if span.kind == "turn" and span.status == "error" and span.end and not (old and old.failed)
    ]
