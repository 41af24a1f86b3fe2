"""One row for each call, however often and in whatever order it was seen."""

import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import astuple

from agenteye.engine.ledger.prices import Prices
from agenteye.engine.ledger.totals import SUMS, Totals
from agenteye.engine.model import PICO, Entry, key_of
from agenteye.engine.state.database import IN_LIST, insert_rows, listed

# An entry before and after; None on the side where it does not count.
Change = tuple[Entry | None, Entry | None]
# Every time zone's days begin on a quarter of an hour.
SLOT_SECONDS = 900

_COLUMNS = Entry.__struct_fields__
_COUNTS = slice(_COLUMNS.index("tools"), _COLUMNS.index("cost"))
_DEFAULTS = dict(zip(_COLUMNS, astuple(Entry(0, 0, 0.0)), strict=True))
_INSERT_TOOLS = "INSERT OR IGNORE INTO ledger (key, task, at, tools, failed, closed, adrift)"


class Window(NamedTuple):
    """--since and --until, both inclusive."""

    since: float = 0.0
    until: float = float("inf")

    def holds(self, at: float) -> bool:
        return self.since <= at <= self.until


ALWAYS = Window()


class Ledger:
    def __init__(
        self,
        database: sqlite3.Connection,
        prices: Prices,
        window: Window,
        outranks: Callable[[int, int], bool],
    ) -> None:
        """`outranks` says whether the first of two tasks that both hold a call is its owner."""
        self._database, self._prices, self.window, self._outranks = database, prices, window, outranks
        self.repeats = 0
        self._indexed = False
        columns = ", ".join(f"{name} DEFAULT {_DEFAULTS[name]!r}" for name in _COLUMNS)
        database.execute(f"CREATE TABLE ledger ({columns})")
        database.execute("CREATE UNIQUE INDEX ledger_keys ON ledger (key)")
        database.execute("CREATE INDEX ledger_stand_ins ON ledger (stand_in) WHERE stand_in")
        database.execute("CREATE TABLE superseded (key INTEGER PRIMARY KEY)")

    def record(self, entries: list[Entry]) -> list[Change]:
        if groups := {entry.stand_in for entry in entries if entry.stand_in}:
            dead = self.superseded(groups)
            entries = [entry for entry in entries if entry.stand_in not in dead]
        if not entries:
            return []
        # Most are new, so they are written first and compared only if some turn out not to be.
        last_row = self._last_row
        plain_tools, others = [], []
        for entry in entries:
            if entry.calls or entry.model or entry.metered or entry.subagents or entry.stand_in or entry.reported >= 0:
                others.append(astuple(self._priced(entry)))
            else:
                plain_tools.append(
                    (entry.key, entry.task, entry.at, entry.tools, entry.failed, entry.closed, entry.adrift)
                )
        inserted = insert_rows(self._database, _INSERT_TOOLS, plain_tools)
        inserted += insert_rows(self._database, "INSERT OR IGNORE INTO ledger", others)
        if inserted == len(entries):
            return [(None, entry) for entry in entries]
        query = f"SELECT * FROM ledger WHERE key {IN_LIST} AND +rowid <= ?"
        rows = self._database.execute(query, [listed([entry.key for entry in entries]), last_row])
        known = {row[0]: Entry(*row) for row in rows}
        changes: list[Change] = []
        stale: dict[int, Entry] = {}
        fresh: set[int] = set()  # a batch may hold one key twice, and either may be the one that went in
        for entry in entries:
            old = known.get(entry.key)
            if old is not None:
                self.repeats += old.metered and entry.metered
                entry = self._merged(old, entry)
                if entry != old or entry.key in fresh:
                    stale[entry.key] = entry
            else:
                fresh.add(entry.key)
            if entry != old:
                changes.append((old, entry))
                known[entry.key] = entry
        insert_rows(self._database, "REPLACE INTO ledger", [astuple(entry) for entry in stale.values()])
        return changes

    @property
    def _last_row(self) -> int:
        return self._database.execute("SELECT max(rowid) FROM ledger").fetchone()[0] or 0

    def _priced(self, entry: Entry) -> Entry:
        if entry.reported >= 0:
            entry.cost = entry.reported
        elif entry.metered:
            cost = self._prices.cost(entry.model, entry.at, entry, bool(entry.summed))
            entry.cost = -1.0 if cost is None else float(cost)
        return entry

    def supersede(self, groups: list[str]) -> list[Change]:
        """Withdraws what stands in as one of the groups, now and from now on."""
        keys = [listed([key_of(group) for group in groups])]
        self._database.execute("INSERT OR IGNORE INTO superseded SELECT value FROM json_each(?)", keys)
        standing = f"FROM ledger WHERE stand_in AND stand_in {IN_LIST}"
        changes: list[Change] = [(Entry(*row), None) for row in self._database.execute(f"SELECT * {standing}", keys)]
        if changes:
            self._database.execute(f"DELETE {standing}", keys)
        return changes

    def superseded(self, groups: set[int]) -> set[int]:
        rows = self._database.execute(f"SELECT key FROM superseded WHERE key {IN_LIST}", [listed(groups)])
        return {key for (key,) in rows}

    def entries(self, keys: list[int]) -> list[Entry]:
        rows = self._database.execute(f"SELECT * FROM ledger WHERE key {IN_LIST}", [listed(keys)])
        return [Entry(*row) for row in rows]

    def _merged(self, old: Entry, new: Entry) -> Entry:
        """The same whichever came first, unless `new` is a revision."""
        if new.revised:
            return new
        if old.adrift != new.adrift:
            owner = new if old.adrift else old
        else:
            owner = new if new.task != old.task and self._outranks(new.task, old.task) else old
        # A copy in another task may carry the time of the copying.
        at = max(old.at, new.at) if old.task == new.task or old.adrift or new.adrift else owner.at
        mine, theirs = astuple(old)[_COUNTS], astuple(new)[_COUNTS]
        counts = mine if mine == theirs else tuple(map(max, mine, theirs))
        rest = (-1.0, old.model or new.model, old.stand_in or new.stand_in, owner.adrift, owner.revised)
        return self._priced(Entry(old.key, owner.task, at, *counts + rest))

    def by_model_and_slot(self) -> Iterator[tuple[str, float, Totals]]:
        """Sums fine enough to give the totals by model and by day. The slot is given by its start."""
        for model, slot, *sums in self._sums(f"model, CAST(at / {SLOT_SECONDS} AS INTEGER)"):
            yield model, slot * SLOT_SECONDS, Totals(*sums)

    def by_task(self) -> Iterator[tuple[int, Totals]]:
        return ((task, Totals(*sums)) for task, *sums in self._sums("task"))

    def _sums(self, groups: str) -> sqlite3.Cursor:
        query = f"SELECT {groups}, {SUMS} FROM ledger WHERE at BETWEEN ? AND ? GROUP BY {groups}"
        return self._database.execute(query, self.window)

    def totals_of(self, tasks: list[int], during: Window = ALWAYS, model: str | None = None) -> Totals:
        """Of some tasks' real calls, whatever the ledger's own window."""
        self.index_by_task()
        query = f"SELECT {SUMS} FROM ledger WHERE task {IN_LIST} AND at BETWEEN ? AND ?"
        query += "" if model is None else " AND model = ? AND NOT revised"
        row = self._database.execute(query, [listed(tasks), *during, *(() if model is None else (model,))]).fetchone()
        return Totals() if row[0] is None else Totals(*row)

    def spent(self, task: int, during: Window) -> float | None:
        return self.totals_of([task], during).cost_usd

    def first_call_at(self, task: int) -> float | None:
        self.index_by_task()
        first: float | None = self._database.execute("SELECT min(at) FROM ledger WHERE task = ?", [task]).fetchone()[0]
        return first

    def dearest(self, limit: int, tasks: list[int] | None, during: Window, model: str | None) -> list[Entry]:
        """The calls behind a dollar figure, dearest first."""
        since, until = max(during.since, self.window.since), min(during.until, self.window.until)
        query = "SELECT * FROM ledger WHERE (calls OR metered) AND at BETWEEN ? AND ?"
        values: list[object] = [since, until]
        for clause, value in (
            (f"task {IN_LIST}", None if tasks is None else listed(tasks)),
            ("model = ?", model),
        ):
            if value is not None:
                query += f" AND {clause}"
                values.append(value)
        rows = self._database.execute(f"{query} ORDER BY cost DESC, at DESC LIMIT ?", [*values, limit])
        return [Entry(*row) for row in rows]

    def index_by_task(self) -> None:
        """Put off until needed, because a report by day is quicker without it."""
        if not self._indexed:
            self._indexed = True
            self._database.execute("CREATE INDEX ledger_tasks ON ledger (task, at)")


def usd_of(entry: Entry) -> float | None:
    return None if entry.cost < 0 else entry.cost / PICO
