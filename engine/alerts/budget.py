"""Spending against the budgets: in all, for each task with its sub-agents, and for each day."""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

from agenteye.engine import units
from agenteye.engine.alerts.alert import NEVER, Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.ledger.ledger import Window
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import key_of
from agenteye.engine.pipeline import Engine
from agenteye.engine.timestamps import day_of, parse_bound

_MAX_TOUCHED = 1000
AMBER, RED = 0.5, 0.9


class _Spending(NamedTuple):
    """When money was last spent, and whether any of it was spent while we watched."""

    at: float = 0.0
    live: bool = False

    def plus(self, other: "_Spending") -> "_Spending":
        return _Spending(max(self.at, other.at), self.live or other.live)


class BudgetRule(Listener):
    """It judges on the tick, when a stand-in and the record that replaces it have both been seen."""

    def __init__(self, engine: Engine, book: AlertBook) -> None:
        self.engine, self.book = engine, book
        self._budget, self._zone = engine.config.budget, engine.config.zone
        self._idle = self._budget.total is None and self._budget.task is None and self._budget.day is None
        # Since they were last judged. A century is 36,500 days.
        self._touched_days: defaultdict[str, _Spending] = defaultdict(_Spending)
        self._touched_tasks: defaultdict[int, _Spending] = defaultdict(_Spending)

    def on_changes(self, changes: ChangeSet) -> None:
        for _, entry in () if self._idle else changes.ledger:
            if entry.cost >= 0 and self.engine.ledger.window.holds(entry.at):
                self._touch(entry.task, _Spending(entry.at, changes.origin.live))

    def on_history(self) -> None:
        for task, at in () if self._idle else self.engine.ledger.spending():
            self._touch(task, _Spending(at))

    def _touch(self, task: int, spending: _Spending) -> None:
        if len(self._touched_tasks) > _MAX_TOUCHED and task not in self._touched_tasks:
            self._judge_tasks()
        day = day_of(spending.at, self._zone)
        self._touched_days[day] = self._touched_days[day].plus(spending)
        self._touched_tasks[task] = self._touched_tasks[task].plus(spending)

    def on_tick(self, now: float) -> None:
        if not self._touched_days or self.engine.loading == {""}:
            return
        spending = reduce(_Spending.plus, self._touched_days.values())
        self._judge("the budget", None, self.engine.totals.cost_usd, self._budget.total, spending, NEVER)
        for day, spending in self._touched_days.items() if self._budget.day is not None else ():
            whole = Window(parse_bound(day, self._zone, end=False), parse_bound(day, self._zone, end=True))
            spent = sum(self.engine.ledger.sums("slot", during=whole).values(), Totals()).cost_usd
            self._judge(f"the budget for {day}", None, spent, self._budget.day, spending, whole.until)
        self._touched_days.clear()
        self._judge_tasks()

    def _judge_tasks(self) -> None:
        tasks = self.engine.tasks
        roots: defaultdict[str, _Spending] = defaultdict(_Spending)
        for key, spending in self._touched_tasks.items() if self._budget.task is not None else ():
            if (task := tasks.get(key)) and (root := tasks.root_of(task).id):
                roots[root] = roots[root].plus(spending)
        self._touched_tasks.clear()
        for root, spending in roots.items():
            members = [member for key in tasks.family(key_of(root)) if (member := tasks.get(key))]
            spent = sum((member.totals for member in members), Totals()).cost_usd
            until = max(member.active_at for member in members) + self.engine.config.timing.run_over_minutes * 60
            self._judge("its budget", root, spent, self._budget.task, spending, until)

    def _judge(
        self, name: str, task: str | None, spent: float | None, limit: float | None, spending: _Spending, until: float
    ) -> None:
        if limit is None or spent is None:
            return
        alert = self.book.begin("budget", task, name, spending.at)
        near = spent > 0 and spent >= round(limit * self._budget.warn_share, 10)
        if not near:
            self.book.resolve(alert.key)
            return
        severity, share = (RED, "over") if spent > limit else (AMBER, f"{spent / limit:.0%} of")
        alert.message = f"{units.dollars(spent)} spent, {share} {name} of {units.dollars(limit)}"
        if severity > alert.severity:
            alert.add(Evidence(spending.at, alert.message))
        alert.severity, alert.count, alert.passing = severity, 1, True
        alert.last_at, alert.open_until = max(alert.last_at, spending.at), until
        self.book.publish(alert, spending.live)
