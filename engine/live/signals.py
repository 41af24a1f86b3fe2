"""What is known of agents beside their logs. It is true only for the moment, so it is never stored."""

from collections.abc import Iterator

from msgspec.structs import replace

from agenteye.engine.bounded import Recent
from agenteye.engine.history.task import Task
from agenteye.engine.model import Presence
from agenteye.engine.probing.signal import Signal, SignalOrigin

MAX_SIGNALLED = 5000


def signal_of(presence: Presence) -> Signal:
    return Signal("file", presence.state, presence.at, presence.at or 0.0, needs=presence.needs)


class Signals:
    """One for each task and origin."""

    def __init__(self) -> None:
        self._tasks: Recent[str, dict[SignalOrigin, Signal]] = Recent(MAX_SIGNALLED)
        self._presences: Recent[str, Presence] = Recent(MAX_SIGNALLED)

    def hear(self, task_id: str, presence: Presence) -> None:
        """Takes a side file's word."""
        self.put(task_id, signal := signal_of(presence))
        if self._tasks[task_id]["file"] is signal:
            self._presences.put(task_id, presence)

    def presence_of(self, task: Task) -> Presence | None:
        """Its latest side file's word, or else what a recording kept of that."""
        return self._presences.get(task.id) or task.presence

    def put(self, task_id: str, signal: Signal) -> None:
        """Files come in any order, and a session that was resumed has one for each process."""
        held = self._tasks.put(task_id, self._tasks.get(task_id, {}))
        if signal.origin == "look" or signal.origin not in held or signal.seen >= held[signal.origin].seen:
            held[signal.origin] = signal

    def drop(self, task_id: str, origin: SignalOrigin) -> None:
        self._tasks.get(task_id, {}).pop(origin, None)

    def of(self, task_id: str) -> tuple[Signal, ...]:
        return tuple(self._tasks.get(task_id, {}).values())

    def best(self, task_id: str, now: float) -> Signal | None:
        held = self._tasks.get(task_id)
        if not held:
            return None
        look, file = held.get("look"), held.get("file")
        if look is None or now >= look.expires:
            return file
        if look.state == "open" and file and file.state != "gone":  # the one knows where it is, the other what it does
            return replace(look, state=file.state, at=file.at, seen=file.seen, needs=file.needs)
        return look

    def is_open(self, task_id: str, now: float) -> bool:
        """Whether a client is known to have the conversation open."""
        signal = self.best(task_id, now)
        return signal is not None and signal.state != "gone"

    def open_ids(self, now: float) -> list[str]:
        return [task_id for task_id in self if self.is_open(task_id, now)]

    def claims_open(self, task_id: str) -> bool:
        """Whether any of its signals says so, even an expired or overruled one."""
        return any(signal.state != "gone" for signal in self.of(task_id))

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._tasks))
