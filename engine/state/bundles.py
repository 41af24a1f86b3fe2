"""Structs on disk, found by key and by task. Those that arrive together share a row, which makes writing cheap."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw

from agenteye.engine.state.database import IN_LIST, insert_rows, listed

T = TypeVar("T")

# To find or replace one item is to read its whole bundle.
MAX_BUNDLED = 128
# Keys wait in memory, because SQLite takes them quicker in bulk and in order. Saving a few is a pause that a screen
# can bear; many are as many as a dictionary of 5 MB holds.
_FEW_KEYS, _MANY_KEYS = 10_000, 170_000
_SIEVE_MASK = (1 << 21) - 1

_encode = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(dict[int, Raw]).decode


class _Keys:
    """The bundle that each key is in."""

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database, self._table, self.held = database, table, _FEW_KEYS
        self._waiting: dict[int, int] = {}
        # Marks the last bits of each key in the table, so that few new keys have to be looked for there.
        self._sieve = bytearray()
        database.execute(f"CREATE TABLE {table} (key INTEGER PRIMARY KEY, bundle)")

    def find(self, keys: list[int]) -> list[tuple[int, int]]:
        waiting, sieve = self._waiting, self._sieve
        found = [(key, waiting[key]) for key in waiting.keys() & keys]
        if sieve and (likely := [key for key in keys if sieve[key >> 1 & _SIEVE_MASK]]):
            query = f"SELECT known.key, bundle FROM json_each(?) CROSS JOIN {self._table} known ON known.key = value"
            found += self._database.execute(query, [listed(likely)])
        return found

    def add(self, keys: Iterable[int], bundle: int) -> None:
        self._waiting.update(dict.fromkeys(keys, bundle))
        if len(self._waiting) > self.held:
            self._save()

    def remove(self, keys: list[int]) -> None:
        if saved := [key for key in keys if self._waiting.pop(key, None) is None]:
            self._database.execute(f"DELETE FROM {self._table} WHERE key {IN_LIST}", [listed(saved)])

    def _save(self) -> None:
        waiting, self._waiting = self._waiting, {}
        sieve = self._sieve = self._sieve or bytearray(_SIEVE_MASK + 1)
        for key in waiting:
            sieve[key >> 1 & _SIEVE_MASK] = 1
        ordered = iter(sorted(waiting))
        while rows := [(key, waiting[key]) for key in islice(ordered, 2000)]:
            insert_rows(self._database, f"REPLACE INTO {self._table}", rows)


class Bundles(Generic[T]):
    """A changed item moves to a new bundle, so the bundles' numbers are the order of the latest changes."""

    def __init__(self, database: sqlite3.Connection, table: str, item_type: type[T]) -> None:
        self._database, self._table, self._last = database, table, 0
        self._keys = _Keys(database, f"{table}_keys")
        self._decode_one = msgspec.msgpack.Decoder(item_type).decode
        self._decode: Callable[[bytes], dict[int, T]] = msgspec.msgpack.Decoder(dict[int, item_type]).decode  # type: ignore[valid-type]
        database.execute(f"CREATE TABLE {table} (bundle INTEGER PRIMARY KEY, task, since, until, items)")
        database.execute(f"CREATE INDEX {table}_tasks ON {table} (task)")
        database.execute(f"CREATE TABLE {table}_groups (name, key, PRIMARY KEY (name, key)) WITHOUT ROWID")

    def favour_throughput(self) -> None:
        self._keys.held = _MANY_KEYS

    def find(self, keys: list[int]) -> dict[int, T]:
        """In the order of their latest changes."""
        bundles = self._holding(keys)
        return {key: self._decode_one(item) for _, items, held in bundles for key, item in items.items() if key in held}

    def add(self, task: int, items: dict[int, T], time_of: Callable[[T], float] | None = None) -> None:
        """An item with the same key must have been removed. `time_of` lets `of_tasks` pass over bundles."""
        rest = iter(items.items())
        for _ in range(0, len(items), MAX_BUNDLED):
            part = items if len(items) <= MAX_BUNDLED else dict(islice(rest, MAX_BUNDLED))
            times = sorted(map(time_of, part.values())) if time_of else [0]
            self._last += 1
            row = (self._last, task, times[0], times[-1], _encode(part))
            self._database.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?, ?, ?)", row)
            self._keys.add(part, self._last)

    def remove(self, keys: list[int]) -> None:
        if not keys:
            return
        for bundle, items, held in self._holding(keys):
            for key in held:
                del items[key]
            if items:
                self._database.execute(f"UPDATE {self._table} SET items = ? WHERE bundle = ?", [_encode(items), bundle])
            else:
                self._database.execute(f"DELETE FROM {self._table} WHERE bundle = ?", [bundle])
        self._keys.remove(keys)

    def enrol(self, members: list[tuple[int, int]]) -> None:
        """Takes pairs of a group and a key, for `disband`."""
        insert_rows(self._database, f"INSERT OR IGNORE INTO {self._table}_groups", members)

    def disband(self, groups: list[int], group_of: Callable[[T], int]) -> list[T]:
        """Removes and returns the items that were enrolled in one of the groups and still belong to it."""
        members, values = f"FROM {self._table}_groups WHERE name {IN_LIST}", [listed(groups)]
        keys = [key for (key,) in self._database.execute(f"SELECT key {members}", values)]
        if not keys:
            return []
        self._database.execute(f"DELETE {members}", values)
        wanted = set(groups)
        items = {key: item for key, item in self.find(keys).items() if group_of(item) in wanted}
        self.remove(list(items))
        return list(items.values())

    def of_tasks(self, tasks: list[int] | None, since: float, until: float) -> Iterator[T]:
        """At least the items of that time. With no list, those of all tasks."""
        query = f"SELECT items FROM {self._table} WHERE until >= ? AND since <= ?"
        values: list[object] = [since, until]
        if tasks is not None:
            query += f" AND task {IN_LIST}"
            values.append(listed(tasks))
        for (items,) in self._database.execute(query, values):
            yield from self._decode(items).values()

    def latest_of(self, tasks: list[int]) -> Iterator[Raw]:
        """Encoded, newest change first."""
        chosen = f"bundle IN (SELECT bundle FROM {self._table} WHERE task {IN_LIST})"
        if len(tasks) == 1:
            chosen = "task = json_extract(?, '$[0]')"
        query = f"SELECT items FROM {self._table} WHERE {chosen} ORDER BY bundle DESC"
        for (items,) in self._database.execute(query, [listed(tasks)]):
            yield from reversed(_unpack(items).values())

    def _holding(self, keys: list[int]) -> Iterator[tuple[int, dict[int, Raw], set[int]]]:
        """Each bundle that holds any of the keys: its number, its items and those keys."""
        homes: defaultdict[int, set[int]] = defaultdict(set)
        for key, bundle in self._keys.find(keys):
            homes[bundle].add(key)
        for bundle, held in sorted(homes.items()):
            (items,) = self._database.execute(f"SELECT items FROM {self._table} WHERE bundle = ?", [bundle]).fetchone()
            yield bundle, _unpack(items), held
