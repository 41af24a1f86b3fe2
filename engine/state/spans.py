"""The span index: cleaned summaries and the places of their records, never whole payloads."""

import sqlite3
from collections.abc import Callable
from itertools import islice

import msgspec
from msgspec.structs import replace

from agenteye.engine.model import MAX_PLACES, Span, key_of, overlaid
from agenteye.engine.state.database import IN_LIST, insert_rows, listed

# A span before (None if it is new) and after.
SpanChange = tuple[Span | None, Span]

_encode = msgspec.msgpack.Encoder().encode
decode_span = msgspec.msgpack.Decoder(Span).decode


class Spans:
    def __init__(self, database: sqlite3.Connection, outranks: Callable[[int, int], bool]) -> None:
        self._database, self._outranks = database, outranks
        # Rows are only ever appended, so the row id is the order of the latest changes.
        database.execute("CREATE TABLE spans (key, task, stand_in, span)")
        database.execute("CREATE UNIQUE INDEX span_keys ON spans (key)")
        database.execute("CREATE INDEX span_tasks ON spans (task)")
        database.execute("CREATE INDEX span_stand_ins ON spans (stand_in) WHERE stand_in")

    def record(self, spans: list[Span]) -> list[SpanChange]:
        """One pair for each span given; both sides are the same object if it brought no news."""
        keys = [key_of(span.id) for span in spans]
        known = self.get_many(keys)
        changes: list[SpanChange] = []
        rows = []
        for key, span in zip(keys, spans, strict=True):
            old = known.get(key)
            merged = span if old is None else self._merged(old, span)
            stored = merged
            if merged.input is not None or merged.output is not None:
                stored = replace(merged, input=None, output=None)
            if old is not None and stored == old:
                changes.append((old, old))
                continue
            changes.append((old, merged))
            rows.append((key, key_of(merged.task), key_of(merged.stand_in) if merged.stand_in else 0, _encode(stored)))
        insert_rows(self._database, "REPLACE INTO spans", rows)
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
        standing, keys = f"FROM spans WHERE stand_in AND stand_in {IN_LIST}", [listed(map(key_of, groups))]
        spans = [decode_span(span) for (span,) in self._database.execute(f"SELECT span {standing}", keys)]
        if spans:
            self._database.execute(f"DELETE {standing}", keys)
        return spans

    def get(self, identity: str) -> Span | None:
        return next(iter(self.get_many([key_of(identity)]).values()), None)

    def get_many(self, keys: list[int]) -> dict[int, Span]:
        rows = self._database.execute(f"SELECT key, span FROM spans WHERE key {IN_LIST}", [listed(keys)])
        return {key: decode_span(span) for key, span in rows}

    def waits_and_turns(self, task: int, limit: int) -> list[Span]:
        """A task's latest turns, and the calls at which it stopped for the user."""
        rows = self._database.execute("SELECT span FROM spans WHERE task = ? ORDER BY rowid DESC", [task])
        spans = (decode_span(span) for (span,) in rows)
        wanted = (span for span in spans if span.kind == "turn" or span.asked_at or span.gate == "question")
        return list(islice(wanted, limit))

    def latest_of(self, tasks: list[int], limit: int) -> list[bytes]:
        """Encoded, newest change first, so that a caller can decode them off the engine's thread."""
        query = f"SELECT rowid FROM spans WHERE task {IN_LIST} ORDER BY rowid DESC LIMIT ?"
        if len(tasks) == 1:
            query = "SELECT rowid FROM spans WHERE task = json_extract(?, '$[0]') ORDER BY rowid DESC LIMIT ?"
        rows = self._database.execute(
            f"SELECT span FROM spans WHERE rowid IN ({query}) ORDER BY rowid DESC", [listed(tasks), limit]
        )
        return [span for (span,) in rows]
