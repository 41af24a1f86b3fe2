"""Lets several handles use one sink: it is called by one at a time, and stops with the last."""

import os
import threading
from weakref import WeakValueDictionary

from agenteye.engine.sinks.sink import Event, Sink, as_sink


class _Shared:
    def __init__(self, target: object) -> None:
        self.sink = as_sink(target)
        self.lock = threading.RLock()
        self.holders: set[Lease] = set()
        self.stopped = False


# By the id of the user's object, which the entry keeps alive.
_shared: WeakValueDictionary[int, _Shared] = WeakValueDictionary()


class Lease(Sink):
    """One handle's use of a sink. Making it validates the sink."""

    def __init__(self, target: object) -> None:
        self._shared = _shared.get(id(target)) or _Shared(target)
        self._shared.sink.validate()
        _shared[id(target)] = self._shared
        self._shared.holders.add(self)
        self._shared.stopped = False
        self.batch_size = self._shared.sink.batch_size
        # False lets go of the sink without stopping it.
        self.stops_sink = True

    @property
    def name(self) -> str:
        return self._shared.sink.name

    def write(self, events: list[Event]) -> None:
        with self._shared.lock:
            self._shared.sink.write(events)

    def flush(self) -> None:
        with self._shared.lock:
            if not self._shared.stopped:
                self._shared.sink.flush()

    def stop(self) -> None:
        shared = self._shared
        with shared.lock:
            shared.holders.discard(self)
            if self.stops_sink and not shared.holders and not shared.stopped:
                shared.stopped = True
                shared.sink.stop()


def _unlock() -> None:
    """A thread that held a lock at the fork does not exist in the child."""
    for shared in list(_shared.values()):
        shared.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)
