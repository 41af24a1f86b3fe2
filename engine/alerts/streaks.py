"""Tells a loop from an agent's finished calls. The alert and the guard both go by it, so it needs no engine."""

import re
from collections import deque
from typing import NamedTuple

from msgspec import Struct

from agenteye.engine.config import Alerts
from agenteye.engine.model import Span

FAILING, SUCCEEDING, POLLING = 0.8, 0.7, 0.4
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

    @property
    def message(self) -> str:
        what = " → ".join(f"{call.name}: {call.summary[:60]}".removesuffix(": ") for call in self.cycle)
        if self.error:
            return f"{what} failed the same way {self.repeats} times: {self.error}"
        return f"{what} ran {self.repeats} times with the same result"


class Streaks:
    """Of one agent, since its user last spoke."""

    def __init__(self, settings: Alerts) -> None:
        self._needed = settings.loop_repeats
        self._calls: deque[Call] = deque(maxlen=settings.loop_cycle * settings.loop_repeats)
        # For each cycle length: how many calls in a row have repeated the one a cycle before.
        self._matches = [0] * settings.loop_cycle

    def follow(self, span: Span) -> Loop | None:
        """The loop that this finished tool call is a part of."""
        calls, end = self._calls, span.end or 0
        for index, matched in enumerate(self._matches):
            again = span.same_outcome and index < len(calls) and calls[-1 - index].key == span.call_key
            self._matches[index] = matched + 1 if again else 0
        error = (span.result or "failed") if span.failed else None
        calls.append(Call(span.call_key, span.id, span.start or end, end, span.name or "", span.summary or "", error))
        for length, matched in enumerate(self._matches, 1):
            if matched // length + 1 >= self._needed:
                return self._loop(length, matched // length + 1)
        return None

    def _loop(self, length: int, repeats: int) -> Loop:
        calls = list(self._calls)[-length * repeats :]
        cycle = calls[-length:]
        error = next((call.error for call in cycle if call.error), None)
        severity = (FAILING if error else SUCCEEDING) + min(repeats - self._needed, 8) * 0.02
        polls = not error and any(is_waiting(call.name, call.summary) for call in cycle)
        return Loop(calls, cycle, repeats, error, POLLING if polls else severity)
