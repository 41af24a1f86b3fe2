"""What the engine tells those who listen: rules, the event log and the outputs."""

from typing import TYPE_CHECKING

from msgspec import Struct

from agenteye.engine.history.spans import EntryChange, SpanChange
from agenteye.engine.history.task import Task
from agenteye.engine.ingest.delivery import Delivery, Origin
from agenteye.engine.live.status import Status
from agenteye.engine.model import Batch, Note

if TYPE_CHECKING:
    from agenteye.engine.alerts.alert import Alert


class ChangeSet(Struct):
    """What one batch changed. Repeats have been taken out of everything but `batch`."""

    origin: Origin
    batch: Batch
    # At depth "text", the later span of each pair has the `input` and `output` that this batch held.
    spans: list[SpanChange]
    # With a note of level "error" for each span that has newly failed; its key is the span's.
    notes: list[Note]
    ledger: list[EntryChange]
    tasks: list[Task]


class Listener:
    """Called on the engine's thread, so it must be quick, and must not keep the tasks that it is shown."""

    def on_delivery(self, delivery: Delivery) -> None:
        """A batch has arrived, as it was read."""

    def on_changes(self, changes: ChangeSet) -> None:
        """A batch was taken in while watching. What was there before is not told piece by piece: see `on_history`."""

    def on_history(self) -> None:
        """The history has changed otherwise than by such batches: whatever rests on it must be asked for again."""

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        """The meaning of a task's status line changed. `live` is false while history is loading."""

    def on_alert(self, alert: "Alert", live: bool) -> None:
        """An alert was raised, grew or resolved while watching. `live` is false if it should wake nobody."""

    def on_tick(self, now: float) -> None:
        """Time has passed: about once a second, and at the end of reading once."""

    def close(self) -> list[str]:
        """The monitor is ending. Returns what went wrong, if anything, a line each."""
        return []
