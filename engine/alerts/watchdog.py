"""Runs every rule on an engine."""

from agenteye.engine.alerts.alert import AlertBook
from agenteye.engine.alerts.anomaly import AnomalyRule
from agenteye.engine.alerts.budget import BudgetRule
from agenteye.engine.alerts.conflict import ConflictRule
from agenteye.engine.alerts.context import ContextRule
from agenteye.engine.alerts.errors import ErrorsRule
from agenteye.engine.alerts.loop import LoopRule
from agenteye.engine.alerts.stall import StallRule
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.live.status import Status
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.tasks import Task

RULES = (LoopRule, ErrorsRule, AnomalyRule, StallRule, ContextRule, BudgetRule, ConflictRule)


class Watchdog(Listener):
    def __init__(self, engine: Engine) -> None:
        self.book = AlertBook(engine)
        self._rules = [rule(engine, self.book) for rule in RULES]
        engine.listeners.append(self)

    def on_changes(self, news: ChangeSet) -> None:
        if news.withdrawn:
            self.book.retract(news.withdrawn)
        finished = [
            span
            for old, span in news.spans
            if span.end is not None and span.kind in ("tool", "model") and not (old and old.end and old.kind)
        ]
        finished.sort(key=lambda span: span.end or 0)
        for rule in self._rules:
            rule.review(news, finished)
        self.book.shelf.trim()

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        for rule in self._rules:
            rule.on_status(task, status, live)

    def on_tick(self, now: float) -> None:
        for rule in self._rules:
            rule.on_tick(now)
        self.book.shelf.trim()
