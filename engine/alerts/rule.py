"""What a rule is given: one task's records in time order, so that history and live data raise the same alerts."""

from agenteye.engine.alerts.alert import Alert
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.history.task import Task
from agenteye.engine.model import Note, Span
from agenteye.engine.pipeline import Engine


class Rule:
    """It must not go by the clock, nor by any other task unless it sets the task's `minds_family`."""

    def __init__(self, engine: Engine, book: AlertBook, task: Task) -> None:
        self.engine, self.book, self.task = engine, book, task
        self.settings = engine.config.alerts
        # The records that it is now given were written while we watched.
        self.live = False

    def on_call(self, span: Span) -> None:
        """A model or tool call has ended."""

    def on_line(self, note: Note, call: Span | None) -> None:
        """A log line; or the one that stands for a span's failure, with the span if it is a tool call."""

    def on_failure(self, at: float, reason: str | None) -> None:
        """The agent has given up. It may be told twice, by its turn and by its state."""

    def on_pause(self) -> None:
        """There are no more records for now."""

    def publish(self, alert: Alert) -> None:
        self.book.publish(alert, self.live, lingers=True)
