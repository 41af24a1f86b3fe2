"""A prompt is close to a context window whose size is known."""

from agenteye.engine import units
from agenteye.engine.alerts.alert import AlertBook, Evidence
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet
from agenteye.engine.model import Span
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.tasks import prompt_size

# Clients compact by themselves, so this stays a warning. A prompt that is refused is an error of its own.
NEAR, FULL = 0.5, 0.6
_FULL_SHARE = 0.95


class ContextRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._open: Recent[str, int] = Recent(MAX_TRACKED)
        # Tasks that have gone past a window of this size, which therefore is not theirs.
        self._disproved: Recent[tuple[str, int], None] = Recent(MAX_TRACKED)

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        task = None
        for span in finished:
            if not (span.usage and (size := prompt_size(span))):
                continue
            task = task if task and task.id == span.task else self.engine.tasks.named(span.task)
            if task is None:
                continue
            window = task.context_window or self.engine.prices.context_window(span.model)
            if window and size > window:
                self._disproved.put((task.id, window), None)
            if window and size >= self.settings.context_share * window and (task.id, window) not in self._disproved:
                self._raise(span, size, window, news.origin.live)
            elif task.id in self._open:
                self.book.resolve(self._open.pop(task.id))

    def _raise(self, span: Span, size: int, window: int, live: bool) -> None:
        alert = self.book.get(self._open.get(span.task)) or self.book.begin(
            "context", span.task, "", span.end or 0, span.id
        )
        self._open.put(span.task, alert.key)
        alert.message = f"context is {size / window:.0%} full: {units.count(size)} of {units.count(window)} tokens"
        alert.severity = max(alert.severity, FULL if size >= _FULL_SHARE * window else NEAR)
        alert.count += 1
        alert.add(Evidence(span.end, alert.message, span.id))
        self.book.publish(alert, live, lingers=True)
