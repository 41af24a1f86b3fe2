"""Holds the ledger against the totals that clients keep themselves."""

import sqlite3
from itertools import groupby
from math import inf
from typing import NamedTuple

from msgspec.structs import astuple, replace

from agenteye.engine.ledger.ledger import Ledger, Window
from agenteye.engine.model import Bill, RunningTotal, Span, Usage, key_of, scoped
from agenteye.engine.state.tasks import Tasks

# Float noise in a client's sum.
_NOISE_USD = 1e-8


class Gap(NamedTuple):
    client_usd: float
    # What the clients' totals show beyond their logged calls, and the reverse.
    unlogged_usd: float
    excess_usd: float


class Reconciler:
    def __init__(self, database: sqlite3.Connection, ledger: Ledger, tasks: Tasks) -> None:
        self._database, self._ledger, self._tasks = database, ledger, tasks
        database.execute("CREATE TABLE bills (lineage, task, at, usd, PRIMARY KEY (lineage, task, usd))")
        database.execute("CREATE TABLE running (task, model, at, PRIMARY KEY (task, model))")

    def add_bills(self, bills: list[Bill]) -> None:
        rows = [(bill.lineage, bill.task, bill.at, bill.cost_usd) for bill in bills]
        self._database.executemany("INSERT OR IGNORE INTO bills VALUES (?, ?, ?, ?)", rows)

    def remainder(self, total: RunningTotal) -> Span:
        """A span for what a running total holds beyond the single calls, replacing any earlier one."""
        task = self._tasks.edit(total.task)
        usage = task.running[total.model] = total.usage.widest(task.running.get(total.model))
        at = self._latest(total)
        # Calls made after the latest total are not in it.
        seen = self._ledger.totals_of(self._tasks.family(task.key), Window(until=at or inf), total.model)
        rest = _less(usage, Usage(seen.input, seen.cache_read, seen.cache_write, seen.cache_write_1h, seen.output))
        span = Span(scoped(total.task, f"rest of {total.model}"), total.task, "model", name="closing summary")
        span.start = span.end = at
        span.status, span.model, span.usage, span.stand_in = "ok", total.model, rest, total.stand_in
        span.count, span.summed, span.revised = 0 if seen.model_calls else 1, True, True
        return span

    def _latest(self, total: RunningTotal) -> float | None:
        key = (total.task, total.model)
        row = self._database.execute("SELECT at FROM running WHERE task = ? AND model = ?", key).fetchone()
        at = max(total.at or 0.0, row[0] if row else 0.0)
        self._database.execute("REPLACE INTO running VALUES (?, ?, ?)", (*key, at))
        return at or None

    def gap(self) -> Gap | None:
        """None if no client wrote a total. A total is cumulative over resumes, and a fork inherits it."""
        rows = self._database.execute("SELECT lineage, task, at, usd FROM bills ORDER BY lineage, usd").fetchall()
        # A session's stream and its transcript may name its lineage differently.
        best = {task: lineage for lineage, task, _, _ in sorted(rows, key=lambda row: (row[3], row[0] != row[1]))}
        client = unlogged = excess = 0.0
        found = False
        for lineage, group in groupby(rows, key=lambda row: row[0]):
            bills = [Bill(task, lineage, at, usd) for _, task, at, usd in group]
            for last in {bill.task: bill for bill in bills}.values():
                if best[last.task] == lineage and self._ledger.window.holds(last.at):
                    billed, logged = self._compare(last, bills)
                    found, client = True, client + billed
                    if abs(billed - logged) > _NOISE_USD:
                        unlogged, excess = (
                            unlogged + max(billed - logged, 0),
                            excess + max(logged - billed, 0),
                        )
        return Gap(round(client, 10), round(unlogged, 10), round(excess, 10)) if found else None

    def _compare(self, last: Bill, lineage: list[Bill]) -> tuple[float, float]:
        key = key_of(last.task)
        own_from = self._ledger.first_call_at(key) or last.at
        earlier = (bill.cost_usd for bill in lineage if bill.task != last.task and bill.at <= own_from)
        inherited = max((usd for usd in earlier if usd <= last.cost_usd), default=0.0)
        task = self._tasks.get(key)
        resumed = task is not None and (task.last_at or 0) > last.at
        logged = self._ledger.totals_of(self._tasks.family(key), Window(until=last.at) if resumed else Window())
        billed, priced = last.cost_usd - inherited, logged.cost_usd or 0.0
        # What is left over may be the price of calls that we have but cannot price.
        return billed, max(billed, priced) if logged.unpriced_calls else priced


def _less(usage: Usage, part: Usage) -> Usage:
    rest = Usage(*(max(whole - some, 0) for whole, some in zip(astuple(usage), astuple(part), strict=True)))
    return replace(rest, cache_write_1h=min(rest.cache_write_1h, rest.cache_write))
