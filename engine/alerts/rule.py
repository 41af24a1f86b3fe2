"""What a rule is given. Rules go by the times in the log, so history and live data raise the same alerts."""

from agenteye.engine.alerts.alert import AlertBook
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.model import Span
from agenteye.engine.pipeline import Engine

# The tasks for which a rule keeps its working state. A task that falls out begins afresh.
MAX_TRACKED = 1000


class Rule(Listener):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        self.engine, self.book = engine, book
        self.settings = engine.config.alerts

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        """`finished` holds the model and tool calls that have newly ended, in the order of their ends."""

    def label(self, task: str | None) -> str:
        known = self.engine.tasks.named(task)
        return known.label if known else task or ""
