"""The VM eye: what each task cost the interpreter, by the interpreter's own count."""

import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple, Self

from agenteye.sdk.hub import hub
from agenteye.sdk.probes import MAX_FUNCTIONS, Busy, Probe, see_this_thread
from agenteye.sdk.scope import Tally

MAX_TASKS = 10_000
_MAX_WRAPPERS = 100
# Delivery allocates too, so while the heap is watched it keeps out of the way for this long.
_QUIET_S = 0.5
_QUIET_POLL_S = 0.02


class VmFigures(NamedTuple):
    """None is not measured."""

    name: str
    calls: int | None = None
    c_calls: int | None = None
    heap_growth_blocks: int | None = None
    starts: int | None = None
    approximate: bool = False


def _block_entered() -> None:
    """Stands for the body of a task that is a `with` block, which has no code of its own."""


def _code_of(function: Any) -> CodeType | None:
    """The innermost function's, so that a retrying wrapper cannot hide a second start."""
    for _ in range(_MAX_WRAPPERS):
        inner = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        if not callable(inner):
            break
        function = inner
    for candidate in (function, type(function).__call__):
        if isinstance(code := getattr(candidate, "__code__", None), CodeType):
            return code
    return None


class Books:
    """The accounts of one period of watching."""

    def __init__(self, heap: bool) -> None:
        self.probe = Probe(heap)
        self.watchers = 0
        self.closed = False
        self._open: dict[Tally, None] = {}
        self._ended: deque[Tally] = deque()
        # The sum of the tasks that ended more than MAX_TASKS ago.
        self.earlier = Tally("earlier tasks")

    def open(self, name: str, body: object) -> Tally:
        see_this_thread()
        tally = Tally(name, _block_entered.__code__ if body is None else _code_of(body))
        tally.switches = self.probe.switches
        self._check(tally)
        self._open[tally] = None
        return tally

    def enter(self, tally: Tally) -> None:
        """The task has become current."""
        tally.open = not self.closed
        _block_entered()

    def leave(self, tally: Tally) -> dict[str, Any]:
        """Closes a task's account, and returns it as the `vm` of its end event."""
        if tally.open:
            tally.open = False
            self._check(tally)
        self._ended.append(tally)
        self._open.pop(tally, None)
        if len(self._ended) > MAX_TASKS:
            oldest, earlier = self._ended.popleft(), self.earlier
            earlier.calls += oldest.calls
            earlier.c_calls += oldest.c_calls
            earlier.blocks += oldest.blocks
        _, *figures, approximate = self.figures(tally)
        known = {key: value for key, value in zip(VmFigures._fields[1:], figures, strict=False) if value is not None}
        return {**known, "approximate": True} if approximate else known

    def close(self) -> None:
        self.probe.remove()
        self.closed = True
        for tally in list(self._open):
            tally.open, tally.approximate = False, True  # It goes on unwatched.

    def tallies(self) -> list[Tally]:
        return list(dict.fromkeys([*self._ended.copy(), *self._open.copy()]))

    def figures(self, tally: Tally) -> VmFigures:
        blocks, starts = tally.blocks if self.probe.heap else None, tally.starts if tally.body else None
        return tuple.__new__(VmFigures, (tally.name, tally.calls, tally.c_calls, blocks, starts, tally.approximate))

    def wait_for_quiet(self, emitted_at: float, hurried: Callable[[], bool]) -> None:
        until = time.monotonic() + _QUIET_S - max(time.time() - emitted_at, 0)
        while self.probe.heap and not self.closed and not hurried() and time.monotonic() < until:
            time.sleep(_QUIET_POLL_S)

    def _check(self, tally: Tally) -> None:
        probe = self.probe
        # There is one heap for all threads.
        shared_heap = probe.heap and (len(sys._current_frames()) > 1 or probe.switches != tally.switches)
        racing = not getattr(sys, "_is_gil_enabled", lambda: True)()
        tally.approximate |= shared_heap or racing or not probe.sees_this_thread()


class VmEye:
    """Watches from `with` to the end of the block. An eye that opens while another is open shares its books."""

    def __init__(self, heap: bool = False) -> None:
        self._heap = heap
        self._books: Books | None = None
        # Why there are no figures, or none of the heap.
        self.problem: str | None = None

    def __enter__(self) -> Self:
        with _opening:
            books = hub.books or Books(self._heap)
            if self._heap and not books.probe.heap:
                unable = "an eye without it is open" if hub.books else "Python's own allocator is not in use"
                self._warn(f"heap growth is unavailable: {unable}")
            try:
                if not hub.books:
                    hub.books = books
                    hub.refresh()
                    books.probe.install()
            except Busy as reason:
                hub.books = None
                hub.refresh()
                self._warn(f"the VM eye is off: {reason}")
                return self
            books.watchers += 1
            self._books = books
        see_this_thread()
        return self

    def __exit__(self, *_: object) -> None:
        with _opening:
            if self._books and not self._books.closed:
                self._books.watchers -= 1
                if not self._books.watchers:
                    self._books.close()
                    hub.books = None
                    hub.refresh()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    @property
    def tasks(self) -> list[VmFigures]:
        """One for each span of kind agent, without its sub-agents, in the order in which they ended."""
        return [self._books.figures(tally) for tally in self._books.tallies()] if self._books else []

    @property
    def total(self) -> VmFigures:
        """All that the program did while it was watched."""
        return self._overall("total")

    @property
    def tax(self) -> VmFigures:
        """The framework tax: what was done outside every task, and by the SDK itself."""
        return self._overall("tax")

    @property
    def balanced(self) -> bool:
        """Whether the tasks and the tax add up to the total, which is counted apart. For use after the block."""
        if not self._books:
            return False
        parts = [*self._books.tallies(), self._books.earlier, self._books.probe.tax]
        return all(
            sum(getattr(part, count) for part in parts) == getattr(self._books.probe.total, count)
            for count in ("calls", "c_calls", "blocks")
        )

    @property
    def double_runs(self) -> list[str]:
        """The names of the tasks whose body started more than once, within one span or in several."""
        starts: Counter[str] = Counter()
        for task in self.tasks:
            starts[task.name] += task.starts or 0
        return [name for name, count in starts.items() if count > 1]

    def starts(self, body: str | Callable[..., Any]) -> int | None:
        """How often a function, or the body of the tasks with this name, started. None if that is unknown."""
        if not self._books:
            return None
        if isinstance(body, str):
            counts = [task.starts for task in self.tasks if task.name == body]
            return None if None in counts else sum(count or 0 for count in counts)
        code, known = _code_of(body), self._books.probe.starts
        if seen := known.get(id(code)):
            return seen.count
        return 0 if code and len(known) < MAX_FUNCTIONS else None

    def ran_once(self, body: str | Callable[..., Any]) -> bool:
        return self.starts(body) == 1

    def _overall(self, name: str) -> VmFigures:
        if not self._books:
            return VmFigures(name)
        figures = self._books.figures(getattr(self._books.probe, name))
        return figures._replace(approximate=any(tally.approximate for tally in self._books.tallies()))

    def _warn(self, problem: str) -> None:
        self.problem = problem
        try:
            warnings.warn(f"agenteye: {problem}", RuntimeWarning, stacklevel=3)
        except RuntimeWarning as raised:  # The program has made warnings errors, but must not fail for us.
            print(raised, file=sys.stderr)


_opening = threading.RLock()


def vm_eye(heap: bool = False) -> VmEye:
    """Counts each task's Python calls and C calls, and with `heap` its heap growth. Use it with `with`."""
    return VmEye(heap)
