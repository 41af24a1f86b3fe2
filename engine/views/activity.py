"""How many calls each task has made lately, for the table's sparklines."""

from collections import Counter

from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.history.task import Task
from agenteye.engine.pipeline import Engine

CELLS, CELL_SECONDS = 10, 30
_MAX_TASKS = 1000


class Activity(Listener):
    """A task's calls are looked up once, and counted on from the news."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._calls: Recent[int, Counter[int]] = Recent(_MAX_TASKS)

    def on_history(self) -> None:
        self._calls.clear()

    def on_changes(self, news: ChangeSet) -> None:
        for old, new in news.ledger:
            if old is None and (calls := self._calls.get(new.task)) is not None:
                calls[int((new.at - news.origin.clock_skew) // CELL_SECONDS)] += new.calls + new.tools

    def of(self, task: Task, now: float) -> list[int]:
        """Oldest first; empty if it has been quiet throughout."""
        first = int(now // CELL_SECONDS) - CELLS + 1
        if task.active_at < first * CELL_SECONDS:
            return []
        calls = self._calls.get(task.key)
        if calls is None:
            stored = self._engine.spans.calls_since(task.key, first * CELL_SECONDS + task.clock_skew, CELL_SECONDS)
            calls = self._calls.put(task.key, Counter({first + cell: count for cell, count in stored.items()}))
        for cell in [cell for cell in calls if not first <= cell <= first + CELLS]:
            del calls[cell]
        return [calls[cell] for cell in range(first, first + CELLS)]
