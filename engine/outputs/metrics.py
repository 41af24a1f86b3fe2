"""`--metrics`: the ledger, tasks and alerts for Prometheus. They come from the engine, so sampling changes none."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import get_args

from prometheus_client import CollectorRegistry, start_http_server

from agenteye.engine.addresses import format_address, parse_address
from agenteye.engine.alerts.alert import Alert, AlertKind
from agenteye.engine.changes import ChangeSet
from agenteye.engine.errors import AgenteyeError, reason_of
from agenteye.engine.ledger.ledger import Change
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.live.status import Status
from agenteye.engine.model import PICO
from agenteye.engine.monitor import Monitor
from agenteye.engine.outputs.figures import Family, Figures
from agenteye.engine.outputs.output import Output
from agenteye.engine.state.tasks import Task

# Further models share the label "other".
MAX_MODELS = 50
_MAX_TOUCHED = 1000
_MAX_OPEN_ALERTS = 2000
_TOKEN_KINDS = ("input", "cache_read", "cache_write", "output")

FAMILIES = {
    "loading": Family("1 while history is being read. Nothing else is served until it has been.", is_gauge=True),
    "tokens": Family("Tokens used. The kinds do not overlap.", ("model", "kind")),
    "cost_dollars": Family("US dollars spent on the calls that have a price.", ("model",), scale=PICO),
    "model_calls": Family("Model calls, counted as they begin."),
    "model_replies": Family("Model calls that have ended.", ("model",)),
    "unpriced_calls": Family("Model calls with no known price, which the dollars leave out.", ("model",)),
    "tool_calls": Family("Tool calls, counted as they begin."),
    "tool_errors": Family("Tool calls that failed or were refused."),
    "subagents": Family("Sub-agents started."),
    "errors": Family("Failed calls and log lines of level error or fatal.", ("level",)),
    "call_duration_seconds": Family(
        "How long calls took.", ("kind",), buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
    ),
    "tasks": Family("Agents in each state.", ("state",), is_gauge=True),
    "runs": Family("Top-level agents that have ended.", ("outcome",)),
    "run_duration_seconds": Family(
        "How long ended runs took.", ("outcome",), buckets=(1, 10, 30, 60, 300, 900, 1800, 3600, 14_400)
    ),
    "alerts": Family("Alerts raised.", ("kind",)),
    "alerts_open": Family("Alerts that are not resolved, acknowledged or muted.", ("kind",), is_gauge=True),
    "unread_lines": Family("Lines of a known format that could not be read."),
    "sources_down": Family("Sources that cannot be reached.", is_gauge=True),
}


class Metrics(Output):
    def __init__(self, address: str) -> None:
        """It listens from now on, so that a port in use is known at the start."""
        host, port = parse_address(address)
        self._figures = Figures("agenteye_", FAMILIES)
        self._figures.set("loading", 1)
        # Counters that climbed through history would pass for new spending at every restart.
        self._figures.only = ("loading",)
        self._models: set[str] = set()
        self._touched: set[int] = set()
        registry = CollectorRegistry()
        registry.register(self._figures)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError) as error:
            raise AgenteyeError(
                f"--metrics: cannot listen on {format_address(host, port)}: {reason_of(error)}"
            ) from None
        # The default prints a traceback, over the screen, when a scraper hangs up.
        self._server.handle_error = lambda *_: None  # type: ignore[method-assign]
        self.address = self._server.server_address

    def attach(self, monitor: Monitor) -> None:
        super().attach(monitor)
        self._engine = monitor.engine
        self._engine.database.execute("CREATE TABLE metered_tasks (key INTEGER PRIMARY KEY, state)")

    def on_changes(self, news: ChangeSet) -> None:
        figures, window = self._figures, self._engine.ledger.window
        with figures.lock:
            self._count(news.ledger)
            for old, span in news.spans:
                timed = span.kind in ("model", "tool") and span.start and span.end and not span.summed
                if timed and not (old and old.start and old.end and old.kind) and window.holds(span.end or 0):
                    figures.observe(
                        "call_duration_seconds", max((span.end or 0) - (span.start or 0), 0), span.kind or ""
                    )
            for note in news.notes:
                if note.level in ("error", "fatal") and window.holds(note.at or window.since):
                    figures.add("errors", 1, note.level)
            figures.set("unread_lines", self._engine.unread.count)
        self._touch(news.tasks)

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        self._touch([task])

    def on_alert(self, alert: Alert, live: bool) -> None:
        if alert.published == 1:
            with self._figures.lock:
                self._figures.add("alerts", 1, alert.kind)

    def on_tick(self, now: float) -> None:
        figures = self._figures
        if figures.only and self._engine.loading:
            return
        if figures.only:
            for task in self._engine.tasks.in_dispatch_order():
                self._place(task)
        self._place_touched()
        unresolved = self.book.latest(_MAX_OPEN_ALERTS, unresolved=True)
        kinds = Counter(alert.kind for alert in unresolved if self.book.state_of(alert) == "open")
        with figures.lock:
            for kind in get_args(AlertKind):
                figures.set("alerts_open", kinds[kind], kind)
            figures.set("sources_down", sum(health.state == "down" for health in self.monitor.health))
            figures.set("loading", 0)
            figures.only = None

    def close(self) -> list[str]:
        def stop() -> None:
            self._server.shutdown()
            self._server.server_close()

        # The server looks up only twice a second, which quitting need not wait for.
        threading.Thread(target=stop, name="metrics", daemon=True).start()
        return []

    def _count(self, changes: list[Change]) -> None:
        by_model: defaultdict[str, Totals] = defaultdict(Totals)
        replies: Counter[str] = Counter()
        for change in changes:
            for entry, sign in zip(change, (-1, 1), strict=True):
                if entry and self._engine.ledger.window.holds(entry.at):
                    by_model[entry.model].add(entry, sign)
                    replies[entry.model] += sign * entry.calls * entry.closed
        for model, totals in by_model.items():
            label = self._label(model)
            for kind in _TOKEN_KINDS:
                self._figures.add("tokens", getattr(totals, kind), label, kind)
            self._figures.add("cost_dollars", int(totals.picodollars), label)
            self._figures.add("model_replies", replies[model], label)
            self._figures.add("unpriced_calls", totals.unpriced_calls, label)
            for name in ("model_calls", "tool_calls", "tool_errors", "subagents"):
                self._figures.add(name, getattr(totals, name))

    def _label(self, model: str) -> str:
        if model and len(self._models) < MAX_MODELS:
            self._models.add(model)
        return model if model in self._models else "other" if model else "unknown"

    def _touch(self, tasks: Iterable[Task]) -> None:
        if not self._figures.only:
            self._touched.update(task.key for task in tasks)
            if len(self._touched) > _MAX_TOUCHED:
                self._place_touched()

    def _place_touched(self) -> None:
        touched, self._touched = self._touched, set()
        for key in touched:
            if (task := self._engine.tasks.get(key)) and task.seen:
                self._place(task)

    def _place(self, task: Task) -> None:
        """Moves a task to its present state. A run that is resumed and ends again counts again."""
        database, state = self._engine.database, self._engine.status(task).state
        (before,) = database.execute("SELECT state FROM metered_tasks WHERE key = ?", [task.key]).fetchone() or (None,)
        if state == before:
            return
        database.execute("INSERT OR REPLACE INTO metered_tasks VALUES (?, ?)", [task.key, state])
        with self._figures.lock:
            self._figures.add("tasks", 1, state)
            if before:
                self._figures.add("tasks", -1, before)
            if state in ("done", "failed") and not (task.passive or task.parent_id):
                seconds = max(task.family_last_at, task.last_at or 0) - (task.first_at or 0)
                self._figures.add("runs", 1, state)
                self._figures.observe("run_duration_seconds", seconds, state)
