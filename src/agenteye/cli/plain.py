"""`watch --plain`: a line for each change of a task's status and for each alert."""

import sys

from agenteye.engine import units
from agenteye.engine.alerts.alert import Alert
from agenteye.engine.bounded import Recent
from agenteye.engine.changes import Listener
from agenteye.engine.glyphs import asciified
from agenteye.engine.history.task import Task
from agenteye.engine.live.status import Status
from agenteye.engine.monitor import Monitor

# What is told of history: its latest tasks and its worst alerts.
HISTORY_TASKS, HISTORY_ALERTS = 20, 10


class PlainOutput(Listener):
    def __init__(self, monitor: Monitor, echoed: bool) -> None:
        """`echoed` means that the lines of plain logs, a program's own output, are being shown already."""
        self._echoed = echoed
        self._monitor, self._engine = monitor, monitor.engine
        self._book = monitor.session.watchdog.book
        self._config = monitor.session.config
        self._zone = self._config.zone
        self._told: Recent[int, bool] = Recent(10_000)  # alerts, and whether as an alarm
        self._said: Recent[str, str] = Recent(10_000)
        self._history_untold = self._telling_history = False
        self._unread = 0
        self._trouble: dict[str, str | None] = {}
        self.error: OSError | None = None
        # Not `sys.stdout`: while a reader that has stalled holds up a write to that, Python cannot exit.
        self._out = open(1, "w", encoding=sys.stdout.encoding, errors="replace", closefd=False)  # noqa: SIM115

    def on_history(self) -> None:
        self._history_untold = True

    def on_status(self, task: Task, status: Status, live: bool) -> None:
        if self._said.get(task.id) == status.meaning or (task.passive and self._echoed):
            return
        if live or self._telling_history:
            self._said.put(task.id, status.meaning)
            name = " › ".join(each.label for each in reversed([task, *self._engine.tasks.ancestors(task)]) if each.seen)
            at = self._engine.clock() if live else task.active_at
            self._print(at, status.state, f"{task.host}: {name}" if task.host else name, status.line)
        else:
            self._history_untold = True

    def on_alert(self, alert: Alert, live: bool) -> None:
        alarm = alert.severity >= self._config.hooks.severity
        if not (live or self._telling_history):
            self._history_untold |= alert.told_as not in self._told
        elif alert.told_as not in self._told or (alarm and not self._told[alert.told_as]):
            self._told.put(alert.told_as, alarm)
            task = self._engine.tasks.named(alert.task)
            spent = self._book.spent(alert)
            notes = [
                f"severity {alert.severity:.2f}",
                f"×{alert.count}",
                alert.cause,
                spent and f"{units.dollars(spent)} meanwhile",
            ]
            text = f"{alert.kind}: {alert.message} ({', '.join(note for note in notes if note)})"
            self._print(
                self._engine.clock() if live else alert.last_at, "ALERT", task.label if task else "all tasks", text
            )

    def on_tick(self, now: float) -> None:
        for health in self._monitor.health:
            trouble = None if health.state == "loading" and not health.down_since else health.trouble
            if health.host and self._trouble.get(health.host) != trouble:
                self._trouble[health.host] = trouble
                cause = (trouble or "").removeprefix(f"{health.host}: ")
                self._print(now, "stale" if health.state == "down" else "source", health.host, cause or "connected")
        if self._history_untold and "" not in self._engine.loading:
            self._tell_history()
        accounts = self._engine.accounts
        for file, line in (
            accounts.latest_unread(1) if "" not in self._engine.loading and accounts.unread_count > self._unread else ()
        ):
            new, self._unread = accounts.unread_count - self._unread, accounts.unread_count
            print(
                f"agenteye: {units.plural(new, 'unread line')}; in {file}: {line.reason}", file=sys.stderr, flush=True
            )

    def _tell_history(self) -> None:
        self._history_untold, self._telling_history = False, True
        for task in list(self._engine.tasks.latest(HISTORY_TASKS))[::-1]:
            if task.host not in self._engine.loading:
                self.on_status(task, self._engine.status(task), live=False)
        for alert, _ in zip(self._book.worst_first(), range(HISTORY_ALERTS), strict=False):
            self.on_alert(alert, live=False)
        self._telling_history = False

    def _print(self, at: float, label: str, subject: str, text: str) -> None:
        line = f"{units.clock_or_date(at, self._zone, self._engine.clock())}  {label:<7}  {subject}  {text}"
        try:
            if self.error is None:
                # One write, so that nothing else on the same output can land inside the line.
                self._out.write((asciified(line) if self._config.ascii else line) + "\n")
                self._out.flush()
        except OSError as error:
            self.error = error
