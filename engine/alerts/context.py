"""A prompt is close to a context window whose size is known."""

from math import inf

from agenteye.engine import units
from agenteye.engine.alerts.alert import Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.failures import Failure
from agenteye.engine.alerts.incidents import Incidents
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.history.task import Task, prompt_size
from agenteye.engine.model import Span
from agenteye.engine.pipeline import Engine

# Clients compact by themselves, so this stays a warning. A prompt that is refused is an error of its own.
NEAR, FULL = 0.5, 0.6
_FULL_SHARE = 0.95
# A prompt wavers as thoughts and old results are dropped. Only one this far below the bar has been compacted.
_RELIEF = 0.8


class ContextRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook, task: Task, incidents: Incidents) -> None:
        super().__init__(engine, book, task, incidents)
        self._open: int | None = None
        # Windows that the task has gone past, and which therefore are not its own.
        self._disproved: set[int] = set()

    def on_call(self, span: Span, failure: Failure | None) -> None:
        if not (span.usage and (size := prompt_size(span))):
            return
        window = self.task.context_window or self.engine.prices.context_window(span.model)
        if window and size > window:
            self._disproved.add(window)
        bar = self.settings.context_share * window if window and window not in self._disproved else inf
        if window and size >= bar:
            self._raise(span, size, window)
        elif size < _RELIEF * bar:
            self.incidents.resolve(self._open)
            self._open = None

    def _raise(self, span: Span, size: int, window: int) -> None:
        alert = self.book.get(self._open) or self.book.begin("context", span.task, "", span.end or 0, span.id)
        self._open = alert.key
        alert.message = f"context is {size / window:.0%} full: {units.count(size)} of {units.count(window)} tokens"
        alert.cause = "resource"
        alert.severity = max(alert.severity, FULL if size >= _FULL_SHARE * window else NEAR)
        alert.count += 1
        alert.add(Evidence(span.end, alert.message, span.id))
        self.incidents.grown(alert)
