"""A table of structs of which only the recently used are in memory."""

import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import msgspec

from agenteye.engine.state.database import insert_rows

T = TypeVar("T")


class Shelf(Generic[T]):
    """Items are changed in place; `put` marks one as changed. A reference is good until the next `trim`."""

    def __init__(
        self,
        database: sqlite3.Connection,
        table: str,
        item_type: type[T],
        columns: dict[str, Callable[[T], object]],
        held: int,
    ) -> None:
        """`columns` are indexed, for `select`."""
        self._database, self._table, self._columns, self._limit = database, table, columns, held
        self._decode = msgspec.msgpack.Decoder(item_type).decode
        self._held: OrderedDict[int, T] = OrderedDict()
        self._changed: set[int] = set()
        database.execute(f"CREATE TABLE {table} (key INTEGER PRIMARY KEY, {', '.join(columns)}, item)")
        for column in columns:
            database.execute(f"CREATE INDEX {table}_{column} ON {table} ({column})")

    def get(self, key: int) -> T | None:
        item = self._held.get(key)
        if item is None:
            row = self._database.execute(f"SELECT item FROM {self._table} WHERE key = ?", [key]).fetchone()
            if row:
                item = self._held[key] = self._decode(row[0])
        return item

    def put(self, key: int, item: T) -> None:
        self._held[key] = item
        self._held.move_to_end(key)
        self._changed.add(key)

    def remove(self, key: int) -> None:
        self._held.pop(key, None)
        self._changed.discard(key)
        self._database.execute(f"DELETE FROM {self._table} WHERE key = ?", [key])

    def select(self, clause: str, *values: object) -> Iterator[T]:
        """Read-only items. `clause` is what follows the table's name."""
        for key, item in self.query(f"SELECT key, item FROM {self._table} {clause}", *values):
            yield self._held.get(key) or self._decode(item)

    def query(self, sql: str, *values: object) -> Iterator[Any]:
        self._save()
        return self._database.execute(sql, values)

    def trim(self) -> None:
        if len(self._held) > self._limit:
            self._save()
            while len(self._held) > self._limit * 3 // 4:
                self._held.popitem(last=False)

    def _save(self) -> None:
        if self._changed:
            items = [(key, self._held[key]) for key in self._changed]
            readers = self._columns.values()
            rows = [(key, *(read(item) for read in readers), msgspec.msgpack.encode(item)) for key, item in items]
            insert_rows(self._database, f"REPLACE INTO {self._table}", rows)
            self._changed.clear()
