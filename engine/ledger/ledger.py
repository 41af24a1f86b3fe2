"""One entry for each call, however often and in whatever order it was seen, and running sums of the entries."""

import heapq
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import astuple

from agenteye.engine.ledger.prices import Prices
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import PICO, Entry, key_of
from agenteye.engine.state.bundles import Bundles
from agenteye.engine.state.database import IN_LIST, insert_rows, listed

# An entry before and after; None on the side where it does not count.
Change = tuple[Entry | None, Entry | None]
# Every time zone's days begin on a quarter of an hour.
SLOT_SECONDS = 900

_COLUMNS = Entry.__struct_fields__
_COUNTS = slice(_COLUMNS.index("tools"), _COLUMNS.index("cost"))
_SUMS = ", ".join(f"sum({name})" for name in Totals.__struct_fields__)
_time_of = attrgetter("at")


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
        # Told of each change to a task's sums within the window.
        self.on_difference: Callable[[int, Totals], None] | None = None
        self._entries = Bundles(database, "ledger", Entry)
        database.execute(f"CREATE TABLE differences (task, model, slot, {', '.join(Totals.__struct_fields__)})")
        database.execute("CREATE TABLE superseded (key INTEGER PRIMARY KEY)")

    def favour_throughput(self) -> None:
        self._entries.favour_throughput()

    def record(self, entries: list[Entry]) -> list[Change]:
        if groups := {entry.stand_in for entry in entries if entry.stand_in}:
            dead = self.superseded(groups)
            entries = [entry for entry in entries if entry.stand_in not in dead]
        if not entries:
            return []
        stored = self._entries.find([entry.key for entry in entries])
        changed: dict[int, Entry] = {}
        changes: list[Change] = []
        for entry in entries:
            if entry.metered or entry.reported >= 0:
                self._priced(entry)
            old = changed.get(entry.key) or stored.get(entry.key)
            if old is not None:
                self.repeats += old.metered and entry.metered
                entry = self._merged(old, entry)
                if entry == old:
                    continue
            changes.append((old, entry))
            changed[entry.key] = entry
        self._entries.remove([key for key in stored if key in changed])
        by_task: defaultdict[int, dict[int, Entry]] = defaultdict(dict)
        for key, entry in changed.items():
            by_task[entry.task][key] = entry
        for task, its in by_task.items():
            self._entries.add(task, its, _time_of)
        if groups:
            self._entries.enrol([(entry.stand_in, key) for key, entry in changed.items() if entry.stand_in])
        self._sum_up(changes)
        return changes

    def _sum_up(self, changes: list[Change]) -> None:
        since, until = self.window
        sums: defaultdict[tuple[int, str, float], Totals] = defaultdict(Totals)
        for old, new in changes:
            if old is not None and since <= old.at <= until:
                sums[old.task, old.model, old.at // SLOT_SECONDS].add(old, -1)
            if new is not None and since <= new.at <= until:
                sums[new.task, new.model, new.at // SLOT_SECONDS].add(new)
        rows = [group + astuple(totals) for group, totals in sums.items()]
        insert_rows(self._database, "INSERT INTO differences", rows)
        if self.on_difference:
            for (task, _, _), totals in sums.items():
                self.on_difference(task, totals)

    def _priced(self, entry: Entry) -> Entry:
        if entry.reported >= 0:
            entry.cost = entry.reported
        elif entry.metered:
            cost = self._prices.cost(entry.model, entry.at, entry, bool(entry.summed))
            entry.cost = -1.0 if cost is None else float(cost)
        return entry

    def supersede(self, groups: list[str]) -> list[Change]:
        """Withdraws what stands in as one of the groups, now and from now on."""
        keys = [key_of(group) for group in groups]
        self._database.execute("INSERT OR IGNORE INTO superseded SELECT value FROM json_each(?)", [listed(keys)])
        changes: list[Change] = [(entry, None) for entry in self._entries.disband(keys, attrgetter("stand_in"))]
        self._sum_up(changes)
        return changes

    def superseded(self, groups: set[int]) -> set[int]:
        rows = self._database.execute(f"SELECT key FROM superseded WHERE key {IN_LIST}", [listed(groups)])
        return {key for (key,) in rows}

    def entries(self, keys: list[int]) -> list[Entry]:
        return list(self._entries.find(keys).values())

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
        more = (old.variant or new.variant, max(old.client_cost, new.client_cost), old.estimated or new.estimated)
        names = (owner.branch or old.branch or new.branch, max(old.tool, new.tool, key=len))
        return self._priced(Entry(old.key, owner.task, at, *counts + rest + more + names))

    def by_model_and_slot(self) -> Iterator[tuple[str, float, Totals]]:
        """Sums fine enough to give the totals by model and by day. The slot is given by its start."""
        for model, slot, *sums in self._sums("model, slot"):
            yield model, slot * SLOT_SECONDS, Totals(*sums)

    def by_task(self) -> Iterator[tuple[int, Totals]]:
        return ((task, Totals(*sums)) for task, *sums in self._sums("task"))

    def _sums(self, groups: str) -> Iterator[Any]:
        return self._database.execute(f"SELECT {groups}, {_SUMS} FROM differences GROUP BY {groups}")

    def _during(self, tasks: list[int] | None, during: Window) -> Iterator[Entry]:
        since, until = during
        return (entry for entry in self._entries.of_tasks(tasks, since, until) if since <= entry.at <= until)

    def totals_of(self, tasks: list[int], during: Window = ALWAYS, model: str | None = None) -> Totals:
        """Of some tasks' real calls, whatever the ledger's own window."""
        totals = Totals()
        for entry in self._during(tasks, during):
            if model is None or (entry.model == model and not entry.revised):
                totals.add(entry)
        return totals

    def spent(self, task: int, during: Window) -> float | None:
        return self.totals_of([task], during).cost_usd

    def first_call_at(self, task: int) -> float | None:
        return min(map(_time_of, self._during([task], ALWAYS)), default=None)

    def dearest(self, limit: int, tasks: list[int] | None, during: Window, model: str | None) -> list[Entry]:
        """The calls behind a dollar figure, dearest first."""
        entries = self._during(
            tasks, Window(max(during.since, self.window.since), min(during.until, self.window.until))
        )
        calls = (entry for entry in entries if (entry.calls or entry.metered) and model in (None, entry.model))
        return heapq.nlargest(limit, calls, key=attrgetter("cost", "at"))


def usd_of(entry: Entry) -> float | None:
    return None if entry.cost < 0 else entry.cost / PICO
