"""Everything that the main screen shows, as of one moment. It is built on the engine's thread and never changed."""

import time
from datetime import date, datetime, timedelta
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from agenteye.engine.alerts.alert import Alert
from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.history.task import Task
from agenteye.engine.ingest.delivery import Health
from agenteye.engine.ledger.ledger import Window
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.live.eventlog import Event, EventLog
from agenteye.engine.live.rate_window import Rates, RateWindow
from agenteye.engine.live.recap import Recap
from agenteye.engine.live.status import Status
from agenteye.engine.model import Quota, State
from agenteye.engine.monitor import Monitor
from agenteye.engine.quota import in_force
from agenteye.engine.views.activity import Activity
from agenteye.engine.views.drift import drift_notices
from agenteye.engine.views.hints import Hint, hints_of
from agenteye.engine.views.needs import alarms_of
from agenteye.engine.views.queue import MAX_ALERTS, QueueRow, queue_of
from agenteye.engine.views.task_rows import Sort, TaskRow, TaskTable, task_table

# The gap to the clients' own totals takes a pass over every session, so it is not worked out more often.
_GAP_SECONDS = 15
# The same for a task's hints, and for the quotas and drift, which any log may bring.
_HINT_SECONDS, _SURVEY_SECONDS = 10, 2
# The current tasks that get a sparkline and hints.
_MAX_ADORNED = 100


class Query(Struct, frozen=True):
    """What the user has asked to see."""

    sort: Sort = "attention"
    history: bool = False
    unfolded: bool = False
    selected: str | None = None
    task_filter: str = ""
    alert_filter: str = ""
    log_filter: str = ""


class Snapshot(Struct, kw_only=True):
    query: Query
    now: float
    totals: Totals
    today: Totals
    # Since Monday.
    week: Totals
    rates: Rates
    quotas: list[Quota]
    table: TaskTable
    queue: list[QueueRow]
    events: list[Event]
    sample: float
    health: list[Health]
    progress: float | None
    files: int
    # No source is a place that could be looked in.
    piped: bool
    unread: int
    # A few words for each client some of whose logs were not understood, so that the total is a floor.
    drift: list[str]
    # The ledger may be short; and what the clients' own totals hold beyond it.
    short: bool
    unlogged_usd: float | None

    @property
    def ticking(self) -> bool:
        """Whether it shows a clock that counts seconds."""
        return any(health.state in ("loading", "down") for health in self.health) or any(
            row.current and (row.state in ("working", "blocked", "stalled") or self.now - row.since < 61)
            for row in self.table.rows[:200]
        )


class Projector(Listener):
    """Makes snapshots. Create it before the monitor starts, so that it sees everything."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._engine = monitor, monitor.engine
        self._book = monitor.session.watchdog.book
        self._recap, self._activity = Recap(self._engine), Activity(self._engine)
        self._log, self._rates = EventLog(self._engine, self._recap), RateWindow(self._engine, self._recap)
        self._engine.listeners += [self._recap, self._log, self._rates, self._activity, self]
        self._events: tuple[object, list[Event]] = (None, [])
        self._gap: tuple[float, int, float | None] = (0.0, 0, None)  # when, after which batch, and the dollars
        self._surveyed: tuple[float, int, list[Quota], list[str]] = (0.0, -1, [], [])
        self._earlier_in_week: tuple[object, Totals] = (None, Totals())
        self._hints: Recent[str, tuple[State, float, list[Hint]]] = Recent(2 * _MAX_ADORNED)
        # Something has happened since the last snapshot.
        self.changed = True
        # The processor time that the last one took.
        self.cost_seconds = 0.0

    def on_changes(self, news: ChangeSet) -> None:
        self.changed = True

    def on_history(self) -> None:
        self.changed = True
        self._hints.clear()

    def on_tick(self, now: float) -> None:
        self.changed |= self._recap.due or self._surveyed[1] != self._engine.changes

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
        engine, monitor, now = self._engine, self._monitor, self._engine.clock()
        unresolved = list(self._book.latest(MAX_ALERTS * 5, unresolved=True))
        alarms = alarms_of(engine, self._book)
        table = task_table(engine, query.sort, query.task_filter, query.history, query.selected, alarms, query.unfolded)
        for row in [row for row in table.rows if row.current][:_MAX_ADORNED]:
            self._adorn(row, now)
        wanted = (self._log.version(), monitor.sample, query.log_filter)
        if self._events[0] != wanted:
            self._events = (wanted, self._log.events(monitor.sample, query.log_filter))
        progress, totals = monitor.progress(), replace(engine.totals)
        quotas, drift = self._survey(now, settled=progress is None)
        today, week = self._today_and_week(now, totals)
        return Snapshot(
            query=query,
            now=now,
            totals=totals,
            today=today,
            week=week,
            rates=self._rates.rates(),
            quotas=in_force(quotas, now),
            table=table,
            queue=queue_of(engine, self._book, table, unresolved, query.history, query.alert_filter),
            events=self._events[1],
            sample=monitor.sample,
            health=list(monitor.health),
            progress=progress,
            files=sum(len(tailer.catalog.logs) for tailer in monitor.session.tailers),
            piped=all(tailer.source.transient for tailer in monitor.session.tailers),
            unread=engine.accounts.unread_count,
            drift=drift,
            short=bool(engine.accounts.caveats),
            unlogged_usd=self._unlogged() if progress is None else None,
        )

    def _adorn(self, row: TaskRow, now: float) -> None:
        tasks = self._engine.tasks
        if (task := tasks.named(row.id)) is None:
            return
        members = filter(None, map(tasks.get, tasks.family(task.key))) if task.family_last_at else [task]
        row.activity = list(map(sum, zip_longest(*(self._activity.of(each, now) for each in members), fillvalue=0)))
        state, at, hints = self._hints.get(row.id) or (None, 0.0, [])
        if state != row.state or now - at > _HINT_SECONDS:
            self._hints.put(row.id, (row.state, now, hints := hints_of(self._engine, task, row.state, now)))
        row.hints = hints

    def _today_and_week(self, now: float, totals: Totals) -> tuple[Totals, Totals]:
        day = datetime.fromtimestamp(now, self._engine.config.zone).date()
        today = self._spent(day, day + timedelta(1))
        # Earlier days have changed only if the rest of the whole has.
        rest = (day, round(totals.picodollars - today.picodollars, -4), totals.replies - today.replies)
        if self._earlier_in_week[0] != rest:
            self._earlier_in_week = (rest, self._spent(day - timedelta(day.weekday()), day))
        return today, today + self._earlier_in_week[1]

    def _spent(self, first: date, after: date) -> Totals:
        since, until = (datetime.combine(day, datetime.min.time(), self._engine.config.zone) for day in (first, after))
        during = Window(since.timestamp(), until.timestamp() - 1e-6)
        return sum(self._engine.ledger.sums("model", during=during).values(), Totals())

    def _survey(self, now: float, settled: bool) -> tuple[list[Quota], list[str]]:
        """One made while logs were loading is not kept."""
        if now - self._surveyed[0] > _SURVEY_SECONDS:
            found = (self._engine.accounts.quotas(), drift_notices(self._monitor.session))
            self._surveyed = (now * settled, self._engine.changes, *found)
        return self._surveyed[2:]

    def _unlogged(self) -> float | None:
        engine, (at, batches, usd) = self._engine, self._gap
        if batches != engine.changes and engine.clock() - at > _GAP_SECONDS:
            gap = engine.reconciler.gap()
            self._gap = (engine.clock(), engine.changes, usd := gap.unlogged_usd if gap else None)
        return usd
