"""The span index: cleaned summaries and the places of their records, never whole payloads."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

import msgspec
from msgspec.structs import replace

from agenteye.engine.model import MAX_PLACES, Span, key_of, overlaid
from agenteye.engine.state.bundles import Bundles

# A span before (None if it is new) and after.
SpanChange = tuple[Span | None, Span]

decode_span = msgspec.msgpack.Decoder(Span).decode


class Spans:
    def __init__(self, database: sqlite3.Connection, outranks: Callable[[int, int], bool]) -> None:
        self._outranks = outranks
        self._spans = Bundles(database, "spans", Span)

    def favour_throughput(self) -> None:
        self._spans.favour_throughput()

    def record(self, spans: list[Span]) -> list[SpanChange]:
        """One pair for each span given; both sides are the same object if it brought no news."""
        keys = [key_of(span.id) for span in spans]
        known = self._spans.find(keys)
        changes: list[SpanChange] = []
        changed: dict[int, Span] = {}
        for key, span in zip(keys, spans, strict=True):
            old = known.get(key)
            stored = merged = span if old is None else self._merged(old, span)
            if merged.input is not None or merged.output is not None:
                stored = replace(merged, input=None, output=None)
            if old is not None and stored == old:
                changes.append((old, old))
            else:
                changes.append((old, merged))
                changed[key] = stored
        self._spans.remove([key for key in known if key in changed])
        by_task: defaultdict[str, dict[int, Span]] = defaultdict(dict)
        for key, span in changed.items():
            by_task[span.task][key] = span
        for task, its in by_task.items():
            self._spans.add(key_of(task), its)
        self._spans.enrol([(key_of(span.stand_in), key) for key, span in changed.items() if span.stand_in])
        return changes

    def _merged(self, old: Span, new: Span) -> Span:
        if new.revised:
            return new
        copied = new.task != old.task and not (old.adrift or new.adrift or new.adrift is False)
        keeps_owner = (
            not self._outranks(key_of(new.task), key_of(old.task)) if copied else new.adrift and not old.adrift
        )
        merged = overlaid(new, old) if copied and keeps_owner else overlaid(old, new)
        if keeps_owner:
            merged.task, merged.adrift = old.task, old.adrift
        if old.usage:
            merged.usage = old.usage.widest(new.usage)
        if old.failed:
            merged.status = old.status
        if old.gate == "running":
            merged.gate, merged.start = old.gate, old.start
        merged.places = tuple(dict.fromkeys(old.places + new.places))[-MAX_PLACES:]
        return merged

    def withdraw(self, groups: list[str]) -> list[Span]:
        """Removes and returns the spans that stand in as one of the groups."""
        return self._spans.disband([key_of(group) for group in groups], lambda span: key_of(span.stand_in or ""))

    def get(self, identity: str) -> Span | None:
        return next(iter(self.get_many([key_of(identity)]).values()), None)

    def get_many(self, keys: list[int]) -> dict[int, Span]:
        return self._spans.find(keys)

    def waits_and_turns(self, task: int, limit: int) -> list[Span]:
        """A task's latest turns, and the calls at which it stopped for the user."""
        spans = map(decode_span, self._spans.latest_of([task]))
        wanted = (span for span in spans if span.kind == "turn" or span.asked_at or span.gate == "question")
        return list(islice(wanted, limit))

    def latest_of(self, tasks: list[int], limit: int) -> list[bytes]:
        """Encoded, newest change first, so that a caller can decode them off the engine's thread."""
        return [bytes(span) for span in islice(self._spans.latest_of(tasks), limit)]
