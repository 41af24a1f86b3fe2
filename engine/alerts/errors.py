"""Like errors close in time are one alert. A burst or a fatal line is an alarm; one failed command is not."""

from agenteye.engine.alerts.alert import Alert, AlertBook, Evidence
from agenteye.engine.alerts.causes import cause_of
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.model import Note, Span
from agenteye.engine.news import News
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.tasks import Task

FATAL, TASK_FAILED, BURST, SEVERAL, SINGLE = 0.9, 0.8, 0.7, 0.6, 0.3


class ErrorsRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._open: Recent[tuple[str | None, str], int] = Recent(5 * MAX_TRACKED)
        self._latest: Recent[str | None, int] = Recent(MAX_TRACKED)

    def review(self, news: News, finished: list[Span]) -> None:
        errors = [note for note in news.notes if note.level in ("error", "fatal") and note.template is not None]
        # The loop rule speaks for a call that fails the same way again, so that one incident is one alarm.
        repeats = {span.id for span in finished if span.same_outcome} if errors else set()
        touched: dict[int, Alert] = {}
        for note in sorted(errors, key=lambda note: note.at or 0):
            alert = self._count(note, news.origin.modified, note.span in repeats)
            self.book.shelf.put(alert.key, touched.setdefault(alert.key, alert))
        for task in news.tasks:
            if task.state == "failed" and not task.passive and (ending := self._ending(task)):
                touched[ending.key] = ending
        for alert in touched.values():
            self.book.publish(alert, news.origin.live, lingers=True)

    def _count(self, note: Note, undated: float, repeat: bool) -> Alert:
        assert note.template is not None
        at, window = note.at or undated, self.settings.error_window_seconds
        alert = self.book.get(self._open.get((note.task, note.template)))
        if alert is None or not alert.first_at - window <= at <= alert.last_at + window:
            alert = self.book.begin("errors", note.task, note.template, at, note.key)
        self._open.put((note.task, note.template), self._latest.put(note.task, alert.key))
        line = note.text.partition("\n")[0][:300]
        alert.add(Evidence(at, line, note.span, note.key))
        alert.count += 1
        alert.message = alert.message or line
        alert.cause = alert.cause or cause_of(note.text)
        dense = sum(abs(at - (item.at or at)) <= window for item in alert.evidence)
        if note.level == "fatal":
            severity = FATAL
        elif dense >= self.settings.error_burst and not repeat:
            severity = min(BURST + 0.02 * (dense - self.settings.error_burst), FATAL)
        else:
            severity = min(SINGLE + 0.1 * (dense - 1), SEVERAL)
        alert.severity = max(alert.severity, severity)
        return alert

    def _ending(self, task: Task) -> Alert | None:
        """An agent that has given up is an alarm: the error that it ended on, or else one of its own."""
        at = task.state_at or task.last_at or 0
        alert = self.book.get(self._latest.get(task.id))
        if alert is None or abs(at - alert.last_at) > self.settings.error_window_seconds:
            alert = self.book.begin("errors", task.id, "failed", at, at)
            if not alert.count:
                alert.count, alert.message = 1, f"failed: {task.detail or 'no reason was logged'}"
                alert.cause = cause_of(alert.message)
                alert.add(Evidence(at, alert.message))
        if alert.severity >= TASK_FAILED:
            return None
        alert.severity = TASK_FAILED
        return alert
