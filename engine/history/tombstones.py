"""Keeps what the user has had forgotten from coming back while its log still exists. Only hashes are kept."""

from collections.abc import Iterable

from agenteye.engine.history.database import IN_LIST, Database, listed
from agenteye.engine.model import Batch, TaskUpdate, key_of


class Tombstones:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._any: bool | None = None
        database.after_rival.append(self.reload)

    def reload(self) -> None:
        self._any = None

    def __bool__(self) -> bool:
        if self._any is None:
            self._any = bool(self._database.value("SELECT 1 FROM forgotten_tasks"))
        return self._any

    def times(self, tasks: Iterable[int]) -> dict[int, float]:
        """Up to when each of these tasks is forgotten, if it is."""
        return dict(self._database.rows(f"SELECT task, until FROM forgotten_tasks WHERE task {IN_LIST}", listed(tasks)))

    def keys(self, keys: Iterable[int]) -> set[int]:
        """Which of these calls and lines are forgotten, in whichever task they turn up."""
        return set(self._database.column(f"SELECT key FROM forgotten_keys WHERE key {IN_LIST}", listed(keys)))

    def sift(self, batch: Batch, tasks: Iterable[int]) -> bool:
        """Takes what is forgotten out of a batch that speaks of these tasks. True if there may have been any."""
        until = self.times(tasks)
        keys = {key_of(span.id) for span in batch.spans}
        keys.update((entry.key for entry in batch.entries), (note.key for note in batch.notes))
        gone = self.keys(keys)
        if not (until or gone):
            return False

        def is_kept(task: str | None, at: float | None, key: int = 0) -> bool:
            return key not in gone and (at or 0) > until.get(key_of(task or ""), -1)

        gone.update(key_of(span.id) for span in batch.spans if not is_kept(span.task, span.start or span.end))
        # A lone result has no date: it goes with its call.
        gone.update(entry.key for entry in batch.entries if 0 < entry.at <= until.get(entry.task, -1))
        batch.entries = [entry for entry in batch.entries if entry.key not in gone]
        batch.spans = [span for span in batch.spans if key_of(span.id) not in gone]
        batch.notes = [note for note in batch.notes if is_kept(note.task, note.at, note.key)]
        batch.dispatches = [call for call in batch.dispatches if is_kept(call.task, call.at, key_of(call.span))]
        batch.bills = [bill for bill in batch.bills if key_of(bill.task) not in until]
        batch.running_totals = [total for total in batch.running_totals if key_of(total.task) not in until]
        # A copy of a forgotten conversation has its name from it.
        sifted = (remainder_of(task, until.get(key_of(task.id), 0.0)) for task in batch.tasks)
        batch.tasks = [task for task in sifted if task]
        batch.unread, batch.caveats = [], batch.caveats if batch.entries else []
        return True


def remainder_of(task: TaskUpdate, until: float) -> TaskUpdate | None:
    """What is left of a task whose beginning is forgotten."""
    if until and (task.last_at or 0) <= until:
        return None
    if task.first_at is not None:
        task.first_at = max(task.first_at, until)
    task.name = task.title = task.last_prompt = task.last_reply = None
    return task
