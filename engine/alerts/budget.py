"""Spending against the budgets: in all, for each task with its sub-agents, and for each day."""

from collections import Counter

from agenteye.engine import units
from agenteye.engine.alerts.alert import NEVER, AlertBook, Evidence
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import PICO, Span
from agenteye.engine.news import News
from agenteye.engine.pipeline import Engine
from agenteye.engine.timestamps import day_of

AMBER, RED = 0.5, 0.9
_DAY_SECONDS = 86_400


class BudgetRule(Rule):
    """It judges on the tick, when a stand-in and the record that replaces it have both been seen."""

    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._budget, self._zone = engine.config.budget, engine.config.zone
        self._days: Counter[str] = Counter()  # picodollars; a century is 36,500 entries
        self._touched_days: dict[str, float] = {}
        self._touched_tasks: dict[int, float] = {}
        self._latest = 0.0
        self._live = False

    def review(self, news: News, finished: list[Span]) -> None:
        if self._budget.total is None and self._budget.task is None and self._budget.day is None:
            return
        for change in news.ledger:
            for entry, sign in zip(change, (-1, 1), strict=True):
                if entry and entry.cost >= 0 and self.engine.ledger.window.holds(entry.at):
                    day = day_of(entry.at, self._zone)
                    self._days[day] += sign * int(entry.cost)
                    self._touched_days[day] = self._touched_tasks[entry.task] = entry.at
                    self._latest, self._live = max(self._latest, entry.at), self._live or news.origin.live
        if len(self._touched_tasks) > MAX_TRACKED:
            self._judge_tasks()

    def on_tick(self, now: float) -> None:
        if self._touched_days:
            self._judge("the budget", None, self.engine.totals.cost_usd, self._budget.total, self._latest, NEVER)
            for day, at in self._touched_days.items():
                until = NEVER if day == day_of(now, self._zone) else at
                self._judge(
                    f"the budget for {day}",
                    None,
                    self._days[day] / PICO,
                    self._budget.day,
                    at,
                    min(until, at + _DAY_SECONDS),
                )
            self._judge_tasks()
            self._touched_days, self._live = {}, False

    def _judge_tasks(self) -> None:
        tasks, touched, self._touched_tasks = self.engine.tasks, self._touched_tasks, {}
        known = (task for key in touched if self._budget.task is not None and (task := tasks.get(key)))
        for root in {root.id: root for root in map(tasks.root_of, known)}.values():
            members = (tasks.get(key) for key in tasks.family(root.key))
            spent = sum((member.totals for member in members if member), Totals()).cost_usd
            until = root.active_at + self.engine.config.timing.run_over_minutes * 60
            self._judge("its budget", root.id, spent, self._budget.task, root.last_at or 0, until)

    def _judge(
        self, name: str, task: str | None, spent: float | None, limit: float | None, at: float, until: float
    ) -> None:
        if limit is None or not spent:
            return
        alert = self.book.begin("budget", task, name, at)
        severity = RED if spent > limit else AMBER if spent >= round(limit * self._budget.warn_share, 10) else 0
        if not severity:
            self.book.resolve(alert.key)
            return
        share = f"{spent / limit:.0%} of" if severity == AMBER else "over"
        alert.message = f"{units.dollars(spent)} spent, {share} {name} of {units.dollars(limit)}"
        crossed = severity > alert.severity
        if crossed:
            alert.add(Evidence(at, alert.message))
        alert.severity, alert.count, alert.last_at, alert.open_until = (
            severity,
            1,
            max(alert.last_at, at),
            until,
        )
        self.book.publish(alert, self._live and crossed)
