"""How many calls each task has made lately, for the table's sparklines."""

from collections import Counter
from math import inf

from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.history.task import Task
from agenteye.engine.model import Entry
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
                _count(calls, new, news.origin.clock_skew)

    def of(self, task: Task, now: float) -> list[int]:
        """Oldest first; empty if it has been quiet throughout."""
        first = int(now // CELL_SECONDS) - CELLS + 1
        if task.active_at < first * CELL_SECONDS:
            return []
        calls = self._calls.get(task.key)
        if calls is None:
            calls = self._calls.put(task.key, Counter())
            for entry in self._engine.spans.entries_of(task.key, first * CELL_SECONDS + task.clock_skew, inf):
                _count(calls, entry, task.clock_skew)
        for cell in [cell for cell in calls if not first <= cell <= first + CELLS]:
            del calls[cell]
        return [calls[cell] for cell in range(first, first + CELLS)]


def _count(calls: Counter[int], entry: Entry, skew: float) -> None:
    calls[int((entry.at - skew) // CELL_SECONDS)] += entry.calls + entry.tools
