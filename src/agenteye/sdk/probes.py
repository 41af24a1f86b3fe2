"""The hooks through which the interpreter reports calls: `sys.monitoring`, or on 3.11 `sys.setprofile`.

The callbacks run at every call of the program, so they are flat. Between two increments they call nothing,
which keeps the interpreter from switching threads there.
"""

import opcode
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType, MethodType
from typing import Any

from agenteye.sdk.scope import CURRENT, UNSEEN, Tally

MAX_FUNCTIONS = 100_000
# Watching makes a block or two of its own at each event, and frees them before the next.
_NOISE_BLOCKS = 2
_RESUMABLE = 0x20 | 0x80 | 0x200  # generator, coroutine, async generator
_FIRST_RESUME = bytes([opcode.opmap["RESUME"], 0])
# The ids that are not set aside for debuggers, coverage, profilers and optimizers.
_FREE_TOOL_IDS = (4, 3)
_monitoring: Any = getattr(sys, "monitoring", None)
_profile: Callable[[FrameType, str, Any], None] | None = None


class Busy(Exception):
    """Another tool has the interpreter's hook."""


class Starts:
    """Holds its code, so that no other can take its id."""

    __slots__ = ("code", "count")

    def __init__(self, code: CodeType) -> None:
        self.code, self.count = code, 0


class Probe:
    """Counts each event twice, in `total` and for its owner, so that the two can be checked against each other."""

    def __init__(self, heap: bool) -> None:
        self.total, self.tax = Tally("total"), Tally("tax")
        # By the id of the code.
        self.starts: dict[int, Starts] = {}
        # How often a heap sample came from another thread than the one before.
        self.switches = 0
        self.heap = heap and sys.getallocatedblocks() > 0
        self._own_files = frozenset(
            getattr(module, "__file__", None)
            for name, module in list(sys.modules.items())
            if name == "agenteye" or name.startswith(("agenteye.sdk", "agenteye.engine.sinks"))
        )
        self._tool: int | None = None
        self._events: list[int] = []
        self._level, self._running, self._thread = 0, self.tax, threading.get_ident()

    def install(self) -> None:
        self._level = sys.getallocatedblocks()
        if _monitoring:
            self._install_monitoring()
        else:
            self._install_profile()

    def remove(self) -> None:
        global _profile
        if self._tool is not None:
            _monitoring.set_events(self._tool, 0)
            for event in self._events:
                _monitoring.register_callback(self._tool, event, None)
            _monitoring.free_tool_id(self._tool)
        elif _profile:
            ours, _profile = _profile, None
            if sys.getprofile() is ours:
                sys.setprofile(None)
            if threading.getprofile() is ours:
                threading.setprofile(None)

    def sees_this_thread(self) -> bool:
        return self._tool is not None or (_profile is not None and sys.getprofile() is _profile)

    def _counters(self) -> tuple[Callable[..., None], Callable[..., None]]:
        scope, total, tax, own, starts = CURRENT.get, self.total, self.tax, self._own_files, self.starts

        def count_call(code: CodeType, _offset: int = 0) -> None:
            tally = scope()._tally
            if tally is UNSEEN:
                return
            seen = starts.get(id(code))
            if seen is None and len(starts) < MAX_FUNCTIONS:
                seen = starts.setdefault(id(code), Starts(code))
            if seen is not None:
                seen.count += 1
            if code is tally.body and tally.open:
                tally.starts += 1
            if not tally.open or code.co_filename in own:
                tally = tax
            tally.calls += 1
            total.calls += 1

        def count_c_call(code: CodeType, _offset: int = 0, called: object = None, _first: object = None) -> None:
            if type(called) is MethodType:  # A Python method, which some instructions call by way of C.
                return
            tally = scope()._tally
            if not tally.open or code.co_filename in own:
                if tally is UNSEEN:
                    return
                tally = tax
            tally.c_calls += 1
            total.c_calls += 1

        return count_call, count_c_call

    def _sample(self, code: CodeType) -> None:
        """Credits a rise of the heap to whoever ran last. `code` is what runs next."""
        tally = CURRENT.get()._tally
        if tally is UNSEEN:
            return
        if not tally.open or code.co_filename in self._own_files:
            tally = self.tax
        thread, blocks = threading.get_ident(), sys.getallocatedblocks()
        rise, ran = blocks - self._level, self._running
        if rise > _NOISE_BLOCKS:
            (ran if ran.open else self.tax).blocks += rise
            self.total.blocks += rise
        if rise > _NOISE_BLOCKS or rise < 0 or tally is not ran:
            self._level, self._running = blocks, tally
        if thread != self._thread:
            self._thread = thread
            self.switches += 1

    def _install_monitoring(self) -> None:
        for tool in _FREE_TOOL_IDS:
            if _monitoring.get_tool(tool) is None:
                break
        else:
            raise Busy("other tools hold both of the free sys.monitoring ids")
        _monitoring.use_tool_id(tool, "agenteye")
        events, (count_call, count_c_call) = _monitoring.events, self._counters()
        callbacks = {events.PY_START: count_call, events.C_RETURN: count_c_call, events.C_RAISE: count_c_call}
        if self.heap:
            callbacks = self._with_samples(count_call, count_c_call)
        for event, callback in callbacks.items():
            _monitoring.register_callback(tool, event, callback)
        self._tool, self._events = tool, list(callbacks)
        # The two C events are sent only if CALL is on.
        _monitoring.set_events(tool, sum(callbacks) | events.CALL)

    def _with_samples(self, count_call: Callable[..., None], count_c_call: Callable[..., None]) -> dict[int, Any]:
        events, sample, own = _monitoring.events, self._sample, self._own_files

        def started(code: CodeType, _offset: int) -> None:
            sample(code)
            count_call(code)

        def c_called(code: CodeType, offset: int, called: object, _first: object) -> None:
            sample(code)
            count_c_call(code, offset, called)

        def resumed(code: CodeType, _offset: int, _thrown: object = None) -> None:
            sample(code)

        def left(code: CodeType, _offset: int, _value: object) -> None:
            caller = sys._getframe(1).f_back if code.co_filename in own else None
            sample(caller.f_code if caller else code)

        return {
            events.PY_START: started,
            **dict.fromkeys((events.C_RETURN, events.C_RAISE), c_called),
            **dict.fromkeys((events.PY_RESUME, events.PY_THROW), resumed),
            **dict.fromkeys((events.PY_RETURN, events.PY_YIELD, events.PY_UNWIND), left),
        }

    def _install_profile(self) -> None:
        global _profile
        if sys.getprofile() is not None or threading.getprofile() is not None:
            raise Busy("another profiler is running, and Python 3.11 has room for one")
        (count_call, count_c_call), heap = self._counters(), self.heap

        def profile(frame: FrameType, event: str, _argument: object) -> None:
            if _profile is not profile:  # Only a thread itself can take its hook off.
                sys.setprofile(_profile)
                return
            if heap:
                self._sample_frame(frame, event)
            if event == "call":
                code = frame.f_code
                # Resuming is reported as a call too.
                if not code.co_flags & _RESUMABLE or code.co_code.startswith(_FIRST_RESUME, frame.f_lasti):
                    count_call(code)
            elif event == "c_call":
                count_c_call(frame.f_code)

        _profile = profile
        threading.setprofile(profile)
        sys.setprofile(profile)

    def _sample_frame(self, frame: FrameType, event: str) -> None:
        """Each call gets a frame object just to be shown to us, which is not the program's growth."""
        code = frame.f_code
        has_frame = not code.co_flags & _RESUMABLE and CURRENT.get()._tally is not UNSEEN
        if event == "return":
            self._sample(frame.f_back.f_code if frame.f_back and code.co_filename in self._own_files else code)
            self._level -= has_frame
        else:
            self._level += has_frame and event == "call"
            self._sample(code)


def see_this_thread() -> None:
    """On 3.11 a thread that is older than the eye has to take the hook itself."""
    if _profile is not None and sys.getprofile() is None:
        sys.setprofile(_profile)
