"""Holds the ledger against the totals that clients keep themselves."""

import sqlite3
from itertools import groupby
from typing import NamedTuple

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

    def add_bills(self, bills: list[Bill]) -> None:
        rows = [(bill.lineage, bill.task, bill.at, bill.cost_usd) for bill in bills]
        self._database.executemany("INSERT OR IGNORE INTO bills VALUES (?, ?, ?, ?)", rows)

    def remainder(self, total: RunningTotal) -> Span:
        """A span for what a running total holds beyond the single calls, replacing any earlier one."""
        task = self._tasks.edit(total.task)
        usage = task.running[total.model] = total.usage.widest(task.running.get(total.model))
        seen = self._ledger.totals_of(self._tasks.family(key_of(total.task)), model=total.model)
        rest = Usage(
            max(usage.input - seen.input, 0),
            max(usage.cache_read - seen.cache_read, 0),
            written := max(usage.cache_write - seen.cache_write, 0),
            min(max(usage.cache_write_1h - seen.cache_write_1h, 0), written),
            max(usage.output - seen.output, 0),
            usage.web_searches,
        )
        span = Span(scoped(total.task, f"rest of {total.model}"), total.task, "model", name="closing summary")
        span.start = span.end = total.at
        span.status, span.model, span.usage, span.stand_in = "ok", total.model, rest, total.stand_in
        span.count, span.summed, span.revised = 0 if seen.model_calls else 1, True, True
        return span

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
        return last.cost_usd - inherited, logged.cost_usd or 0.0
