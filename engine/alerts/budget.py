"""Spending against the budgets: in all, for each task with its sub-agents, and for each day."""

from collections import Counter, defaultdict
from functools import reduce
from typing import NamedTuple

from agenteye.engine import units
from agenteye.engine.alerts.alert import NEVER, AlertBook, Evidence
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.changes import ChangeSet
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import PICO, Span, key_of
from agenteye.engine.pipeline import Engine
from agenteye.engine.timestamps import day_of, parse_bound

AMBER, RED = 0.5, 0.9


class _Spending(NamedTuple):
    """When money was last spent, and whether any of it was spent while we watched."""

    at: float = 0.0
    live: bool = False

    def plus(self, other: "_Spending") -> "_Spending":
        return _Spending(max(self.at, other.at), self.live or other.live)


class BudgetRule(Rule):
    """It judges on the tick, when a stand-in and the record that replaces it have both been seen."""

    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._budget, self._zone = engine.config.budget, engine.config.zone
        self._days: Counter[str] = Counter()  # picodollars; a century is 36,500 entries
        # Since they were last judged.
        self._touched_days: defaultdict[str, _Spending] = defaultdict(_Spending)
        self._touched_tasks: defaultdict[int, _Spending] = defaultdict(_Spending)

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        if self._budget.total is None and self._budget.task is None and self._budget.day is None:
            return
        for change in news.ledger:
            for entry, sign in zip(change, (-1, 1), strict=True):
                if entry and entry.cost >= 0 and self.engine.ledger.window.holds(entry.at):
                    day, spending = day_of(entry.at, self._zone), _Spending(entry.at, news.origin.live)
                    self._days[day] += sign * int(entry.cost)
                    self._touched_days[day] = self._touched_days[day].plus(spending)
                    self._touched_tasks[entry.task] = self._touched_tasks[entry.task].plus(spending)
        if len(self._touched_tasks) > MAX_TRACKED:
            self._judge_tasks()

    def on_tick(self, now: float) -> None:
        if not self._touched_days:
            return
        spending = reduce(_Spending.plus, self._touched_days.values())
        self._judge("the budget", None, self.engine.totals.cost_usd, self._budget.total, spending, NEVER)
        for day, spending in self._touched_days.items():
            midnight = parse_bound(day, self._zone, end=True)
            self._judge(f"the budget for {day}", None, self._days[day] / PICO, self._budget.day, spending, midnight)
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
        alert.severity, alert.count = severity, 1
        alert.last_at, alert.open_until = max(alert.last_at, spending.at), until
        self.book.publish(alert, spending.live)
