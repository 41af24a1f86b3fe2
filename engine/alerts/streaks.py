"""Tells a loop from an agent's finished calls. The alert and the guard both go by it, so it needs no engine."""

import re
from collections import deque
from typing import NamedTuple

from msgspec import Struct

from agenteye.engine.bounded import Recent
from agenteye.engine.config import Alerts
from agenteye.engine.model import Span

FAILING, SUCCEEDING, STRUGGLING, POLLING = 0.8, 0.7, 0.6, 0.4
MAX_FILES = 20
# So many failed edits of one file are a warning. It takes `loop_repeats` for an alarm.
_FAILED_EDITS = 3
_WAITS = re.compile(r"(?i)wait|poll|sleep|write_stdin|bash_?output|task_?output")


def is_waiting(tool: str, summary: str) -> bool:
    """Whether a call is there to pass time, so that repeating it, or its silence, means little."""
    return bool(_WAITS.search(tool)) or summary.startswith("sleep ")


class Call(Struct, gc=False):
    key: int | None
    id: str
    start: float
    end: float
    name: str
    summary: str
    error: str | None


class Loop(NamedTuple):
    # All that are remembered of it; the last of them are the `cycle`.
    calls: list[Call]
    cycle: list[Call]
    repeats: int
    error: str | None
    severity: float
    # The file, if it is edits that keep failing.
    path: str | None = None

    @property
    def message(self) -> str:
        if self.path:
            return f"{self.repeats} edits in a row failed on {self.path.rpartition('/')[2]}: {self.error}"
        what = " → ".join(f"{call.name}: {call.summary[:60]}".removesuffix(": ") for call in self.cycle)
        if self.error:
            return f"{what} failed the same way {self.repeats} times: {self.error}"
        return f"{what} ran {self.repeats} times with the same result"


class _FailedEdits(Struct):
    calls: deque[Call]
    attempts: int = 0


class Streaks:
    """Of one agent, since its user last spoke."""

    def __init__(self, settings: Alerts) -> None:
        self._needed = settings.loop_repeats
        self._calls: deque[Call] = deque(maxlen=settings.loop_cycle * settings.loop_repeats)
        # For each cycle length: how many calls in a row have repeated the one a cycle before.
        self._matches = [0] * settings.loop_cycle
        # For each file, since it was last edited with success.
        self._edits: Recent[str, _FailedEdits] = Recent(MAX_FILES)

    def could_go_on(self, span: Span) -> bool:
        """False if no call before this one can be part of a loop with it, or with a later one."""
        return bool(span.same_outcome or self._edits)

    def is_failing(self, path: str) -> bool:
        return path in self._edits and self._edits[path].attempts >= min(_FAILED_EDITS, self._needed)

    def follow(self, span: Span) -> Loop | None:
        """The loop that this finished tool call is a part of."""
        calls, end = self._calls, span.end or 0
        for index, matched in enumerate(self._matches):
            again = span.same_outcome and index < len(calls) and calls[-1 - index].key == span.call_key
            self._matches[index] = matched + 1 if again else 0
        error = (span.result or "failed") if span.failed else None
        calls.append(Call(span.call_key, span.id, span.start or end, end, span.name or "", span.summary or "", error))
        if span.writes and span.status != "denied":
            self._follow_edit(span.writes, calls[-1])
        for length, matched in enumerate(self._matches, 1):
            if matched // length + 1 >= self._needed:
                return self._edit_loop(list(calls)[-length:]) or self._loop(length, matched // length + 1)
        return self._edit_loop([calls[-1]]) if error else None

    def _follow_edit(self, paths: tuple[str, ...], call: Call) -> None:
        if call.error is None:
            for path in paths:
                self._edits.pop(path, None)
            return
        # A patch of several files fails on one of them.
        path = next((path for path in paths if path in call.error), paths[0])
        edits = self._edits.put(path, self._edits.get(path) or _FailedEdits(deque(maxlen=self._calls.maxlen)))
        # Edits that were asked for together are one attempt.
        edits.attempts += not edits.calls or call.start >= edits.calls[-1].end
        edits.calls.append(call)

    def _edit_loop(self, cycle: list[Call]) -> Loop | None:
        for path, edits in self._edits.items():
            if self.is_failing(path) and edits.calls[-1] in cycle:
                severity = self._severity(FAILING, edits.attempts) if edits.attempts >= self._needed else STRUGGLING
                return Loop(list(edits.calls), cycle, edits.attempts, edits.calls[-1].error, severity, path)
        return None

    def _loop(self, length: int, repeats: int) -> Loop:
        calls = list(self._calls)[-length * repeats :]
        cycle = calls[-length:]
        error = next((call.error for call in cycle if call.error), None)
        polls = not error and any(is_waiting(call.name, call.summary) for call in cycle)
        severity = POLLING if polls else self._severity(FAILING if error else SUCCEEDING, repeats)
        return Loop(calls, cycle, repeats, error, severity)

    def _severity(self, least: float, repeats: int) -> float:
        return least + min(repeats - self._needed, 8) * 0.02
