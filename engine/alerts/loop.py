"""The same call, or a short cycle of calls, again and again with the same outcome."""

import re
from collections import deque

from msgspec import Struct

from agenteye.engine.alerts.alert import Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.causes import cause_of
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.history.task import Task
from agenteye.engine.model import Span
from agenteye.engine.pipeline import Engine

FAILING, SUCCEEDING, POLLING = 0.8, 0.7, 0.4
_WAITS = re.compile(r"(?i)wait|poll|sleep|write_stdin|bash_?output|task_?output")


def is_waiting(tool: str, summary: str) -> bool:
    """Whether a call is there to pass time, so that repeating it, or its silence, means little."""
    return bool(_WAITS.search(tool)) or summary.startswith("sleep ")


class _Call(Struct, gc=False):
    key: int | None
    id: str
    start: float
    end: float
    name: str
    summary: str
    error: str | None


class LoopRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook, task: Task) -> None:
        super().__init__(engine, book, task)
        self._calls: deque[_Call] = deque(maxlen=self.settings.loop_cycle * self.settings.loop_repeats)
        # For each cycle length: how many calls in a row have repeated the one a cycle before.
        self._matches = [0] * self.settings.loop_cycle
        self._alert: int | None = None
        self._turn: str | None = None

    def on_call(self, span: Span) -> None:
        if span.kind != "tool":
            return
        if self._turn != span.parent and span.same_outcome and self._is_new_prompt(span):
            self.book.resolve(self._alert)
            self._calls.clear()
            self._matches, self._alert = [0] * len(self._matches), None
        self._turn = span.parent
        calls, end = self._calls, span.end or 0
        if span.same_outcome:
            for index, matched in enumerate(self._matches):
                again = index < len(calls) and calls[-1 - index].key == span.call_key
                self._matches[index] = matched + 1 if again else 0
        elif any(self._matches):
            self._matches = [0] * len(self._matches)
        error = (span.result or "failed") if span.failed else None
        calls.append(_Call(span.call_key, span.id, span.start or end, end, span.name or "", span.summary or "", error))
        for length, matched in enumerate(self._matches if span.same_outcome else (), 1):
            if matched // length + 1 >= self.settings.loop_repeats:
                self._raise(length, matched // length + 1)
                return
        if self._alert:
            self.book.resolve(self._alert)
            self._alert = None

    def _is_new_prompt(self, span: Span) -> bool:
        """A user who asks for the same thing again is no loop."""
        parent = self.engine.spans.get(span.parent) if span.parent else None
        return parent is not None and parent.kind == "turn"

    def _raise(self, length: int, repeats: int) -> None:
        calls = list(self._calls)
        cycle, fresh = calls[-length:], calls[-1:]
        alert = self.book.get(self._alert)
        if alert is None:
            fresh = calls[-length * repeats :]
            alert = self.book.begin(
                "loop", self.task.id, sorted(call.key or 0 for call in cycle), fresh[0].start, fresh[0].id
            )
            self._alert = alert.key
        for call in fresh:
            alert.add(Evidence(call.end, f"{call.name} {call.summary}: {call.error or 'ok'}", call.id))
        error = next((call.error for call in cycle if call.error), None)
        what = " → ".join(f"{call.name}: {call.summary[:60]}".removesuffix(": ") for call in cycle)
        alert.count = repeats
        how = f"failed the same way {repeats} times: {error}" if error else f"ran {repeats} times with the same result"
        alert.message = f"{what} {how}"
        alert.cause = cause_of(error) if error else None
        if not error and any(is_waiting(call.name, call.summary) for call in cycle):
            alert.severity = POLLING
        else:
            alert.severity = (FAILING if error else SUCCEEDING) + min(repeats - self.settings.loop_repeats, 8) * 0.02
        self.publish(alert)
