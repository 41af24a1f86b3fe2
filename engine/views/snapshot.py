"""Everything that the main screen shows, as of one moment. It is built on the engine's thread and never changed."""

import time

from msgspec import Struct
from msgspec.structs import replace

from agenteye.engine.alerts.alert import Alert
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.history.task import Task
from agenteye.engine.ingest.delivery import Health
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.live.eventlog import Event, EventLog
from agenteye.engine.live.rate_window import Rates, RateWindow
from agenteye.engine.live.recap import Recap
from agenteye.engine.live.status import Status
from agenteye.engine.model import key_of
from agenteye.engine.monitor import Monitor
from agenteye.engine.views.task_rows import Sort, TaskTable, task_table

MAX_ALERTS = 200
# Resolved alerts listed while history is hidden, and the rows of the table whose alerts those are.
MAX_RESOLVED, _RESOLVED_OF_ROWS = 20, 60
_STATE_ORDER = {"open": 0, "acknowledged": 1, "muted": 2, "resolved": 3}
# The gap to the clients' own totals takes a pass over every session, so it is not worked out more often.
_GAP_SECONDS = 15


class Query(Struct, frozen=True):
    """What the user has asked to see."""

    sort: Sort = "attention"
    history: bool = False
    selected: str | None = None
    task_filter: str = ""
    alert_filter: str = ""
    log_filter: str = ""


class AlertRow(Struct, gc=False):
    key: int
    kind: str
    severity: float
    count: int
    message: str
    state: str
    task: str | None
    task_name: str
    span: str | None
    last_at: float
    spent_usd: float | None


class Snapshot(Struct):
    query: Query
    totals: Totals
    rates: Rates
    table: TaskTable
    alerts: list[AlertRow]
    events: list[Event]
    sample: float
    health: list[Health]
    progress: float | None
    files: int
    unread: int
    # The ledger may be short; and what the clients' own totals hold beyond it.
    short: bool
    unlogged_usd: float | None

    @property
    def ticking(self) -> bool:
        """Whether it shows a running clock."""
        running = any(row.state in ("working", "blocked", "stalled") or row.stale for row in self.table.rows[:200])
        return (running and bool(self.table.states)) or any(
            health.state in ("loading", "down") for health in self.health
        )


class Projector(Listener):
    """Makes snapshots. Create it before the monitor starts, so that it sees everything."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._engine = monitor, monitor.engine
        self._book = monitor.session.watchdog.book
        self._recap = Recap(self._engine)
        self._log, self._rates = EventLog(self._engine, self._recap), RateWindow(self._engine, self._recap)
        self._engine.listeners += [self._recap, self._log, self._rates, self]
        self._events: tuple[object, list[Event]] = (None, [])
        self._gap: tuple[float, int, float | None] = (0.0, 0, None)  # when, after which batch, and the dollars
        # Something has happened since the last snapshot.
        self.changed = True
        # The processor time that the last one took.
        self.cost_seconds = 0.0

    def on_changes(self, news: ChangeSet) -> None:
        self.changed = True

    def on_history(self) -> None:
        self.changed = True

    def on_tick(self, now: float) -> None:
        self.changed |= self._recap.due

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        self.changed = True

    def on_alert(self, alert: Alert, live: bool) -> None:
        self.changed = True

    def snapshot(self, query: Query) -> Snapshot:
        began, self.changed = time.thread_time(), False
        snapshot = self._snapshot(query)
        self.cost_seconds = time.thread_time() - began
        return snapshot

    def _snapshot(self, query: Query) -> Snapshot:
        engine, monitor = self._engine, self._monitor
        unresolved = list(self._book.latest(MAX_ALERTS * 5, unresolved=True))
        loud = (alert for alert in unresolved if alert.severity >= engine.config.hooks.severity)
        worst_last = sorted(loud, key=lambda alert: alert.severity)
        alarms = {alert.task: str(alert.kind) for alert in worst_last if self._book.state_of(alert) == "open"}
        table = task_table(engine, query.sort, query.task_filter, query.history, query.selected, alarms)
        wanted = (self._log.version(), monitor.sample, query.log_filter)
        if self._events[0] != wanted:
            self._events = (wanted, self._log.events(monitor.sample, query.log_filter))
        progress = monitor.progress()
        return Snapshot(
            query,
            replace(engine.totals),
            self._rates.rates(),
            table,
            self._alerts(query, table, unresolved),
            self._events[1],
            monitor.sample,
            list(monitor.health),
            progress,
            sum(len(tailer.catalog.logs) for tailer in monitor.session.tailers),
            engine.accounts.unread_count,
            bool(engine.accounts.caveats),
            self._unlogged() if progress is None else None,
        )

    def _unlogged(self) -> float | None:
        engine, (at, batches, usd) = self._engine, self._gap
        if batches != engine.changes and engine.clock() - at > _GAP_SECONDS:
            gap = engine.reconciler.gap()
            self._gap = (engine.clock(), engine.changes, usd := gap.unlogged_usd if gap else None)
        return usd

    def _alerts(self, query: Query, table: TaskTable, unresolved: list[Alert]) -> list[AlertRow]:
        """Unresolved ones, then the resolved ones of the tasks in view. History's stay with history."""
        book = self._book
        if query.history or query.alert_filter:
            alerts = list(book.latest(MAX_ALERTS * (25 if query.alert_filter else 1)))
        else:
            in_view = [key_of(row.id) for row in table.rows[:_RESOLVED_OF_ROWS]]
            alerts = [*unresolved, *book.of_tasks(in_view, MAX_RESOLVED)]
        wanted = query.alert_filter.casefold()
        rows = [self._alert_row(alert) for alert in {alert.key: alert for alert in alerts}.values()]
        rows = [row for row in rows if wanted in f"{row.kind} {row.state} {row.task_name} {row.message}".casefold()]
        rows.sort(key=lambda row: (_STATE_ORDER[row.state], -row.severity, -row.last_at, row.key))
        for row in rows[:MAX_RESOLVED]:
            if row.count > 1 and (alert := book.get(row.key)):
                row.spent_usd = book.spent(alert)
        return rows[:MAX_ALERTS]

    def _alert_row(self, alert: Alert) -> AlertRow:
        task = self._engine.tasks.named(alert.task)
        span = next((item.span for item in reversed(alert.evidence) if item.span), None)
        state, name = self._book.state_of(alert), task.label if task else ""
        return AlertRow(
            alert.key,
            alert.kind,
            alert.severity,
            alert.count,
            alert.message,
            state,
            alert.task,
            name,
            span,
            alert.last_at,
            None,
        )
