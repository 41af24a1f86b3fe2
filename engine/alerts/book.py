"""The book in which a scope's alerts are kept."""

import contextlib
from collections.abc import Iterator

import msgspec

from agenteye.engine.alerts.alert import Alert, AlertKind
from agenteye.engine.alerts.causes import next_step
from agenteye.engine.bounded import Recent
from agenteye.engine.history.database import IN_LIST, listed
from agenteye.engine.history.rows import pack
from agenteye.engine.ledger.ledger import Window
from agenteye.engine.model import key_of
from agenteye.engine.pipeline import Engine
from agenteye.engine.timestamps import iso

MAX_UNSAVED = 500
MAX_MUTED = MAX_ACKNOWLEDGED = 1000
_PAGE = 200
_decode = msgspec.msgpack.Decoder(Alert).decode


class AlertBook:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database, self._scope = engine, engine.database, engine.scope
        self._unsaved: dict[int, Alert] = {}
        self._muted: Recent[str, None] = Recent(MAX_MUTED)
        self._acknowledged: Recent[int, None] = Recent(MAX_ACKNOWLEDGED)
        # During a review: until when each alert that it replaces was open.
        self._replaced: dict[int, float] | None = None
        self._database.before_commit.append(self._save)

    def get(self, key: int | None) -> Alert | None:
        if not key:
            return None
        return self._unsaved.get(key) or next(iter(self._load("key = ?", key)), None)

    def begin(self, kind: AlertKind, task: str | None, sort: object, at: float, incident: object = None) -> Alert:
        """The alert for one `incident` of a `sort`, new or as it stands. It is kept once it is published."""
        signature = f"{kind} {task} {sort}"
        key = key_of(f"{signature} {incident}")
        return self.get(key) or Alert(key, kind, task, signature, at, at, acknowledged=key in self._acknowledged)

    def ongoing(self, kind: AlertKind, task: str | None, sort: object, at: float) -> Alert:
        """The unresolved alert of a `sort`, or else a new one."""
        new = self.begin(kind, task, sort, at, at)
        unresolved = self._select("task = ? AND +open_until > ?", key_of(task or ""), self._engine.clock())
        return next((alert for alert in unresolved if alert.signature == new.signature), new)

    def publish(self, alert: Alert, live: bool, lingers: bool = False) -> None:
        """An alert that `lingers` resolves by itself unless it is published again."""
        task = self._engine.tasks.named(alert.task)
        if lingers:
            heard = max(alert.last_at - (task.clock_skew if task else 0), self._engine.clock() if live else 0)
            alert.open_until = heard + self._engine.config.alerts.resolve_seconds
            alert.open_until = max(alert.open_until, self._replaced.get(alert.key, 0) if self._replaced else 0)
        alert.severity = round(min(alert.severity, 1.0), 2)
        self.keep(alert)
        if self._replaced is None:
            alert.above = tuple(above.id for above in self._engine.tasks.ancestors(task)) if task else ()
            for listener in self._engine.listeners:
                listener.on_alert(alert, live and not self.is_muted(alert))

    def keep(self, alert: Alert) -> None:
        """Without telling anyone."""
        if len(self._unsaved) >= MAX_UNSAVED:
            self._save()
        self._unsaved[alert.key] = alert

    def resolve(self, key: int | None) -> None:
        if (alert := self.get(key)) and alert.open_until:
            alert.open_until = 0
            self.publish(alert, live=False)

    @contextlib.contextmanager
    def replacing(self, task: int, watched: bool, conflicts: bool = False) -> Iterator[None]:
        """What is published meanwhile replaces a task's lasting alerts, or its conflicts, and pages nobody."""
        self._save()
        theirs = [("task", "rival"), ("rival", "rival")] if conflicts else [("task", "NOT rival AND NOT passing")]
        self._replaced = {}
        for column, condition in theirs:
            rows, values = f"FROM alerts WHERE scope = ? AND {column} = ? AND {condition}", (self._scope.id, task)
            if watched:
                query = f"SELECT key, open_until {rows} AND +open_until > ?"
                self._replaced.update(self._database.rows(query, *values, self._engine.clock()))
            self._database.run(f"DELETE {rows}", *values)
        try:
            yield
        finally:
            self._replaced = None

    def toggle_acknowledged(self, key: int) -> None:
        self._save()
        if self._acknowledged.pop(key, False) is False:
            self._acknowledged.put(key, None)

    def toggle_muted(self, key: int) -> None:
        if (alert := self.get(key)) and self._muted.pop(alert.signature, False) is False:
            self._muted.put(alert.signature, None)

    def is_muted(self, alert: Alert) -> bool:
        return alert.signature in self._muted or alert.kind in self._engine.config.alerts.mute

    def state_of(self, alert: Alert) -> str:
        if alert.open_until <= self._engine.clock():
            return "resolved"
        return "muted" if self.is_muted(alert) else "acknowledged" if alert.acknowledged else "open"

    def latest(self, limit: int, unresolved: bool = False) -> list[Alert]:
        if unresolved:
            return self._select("open_until > ? ORDER BY open_until DESC LIMIT ?", self._engine.clock(), limit)
        return self._select("1 ORDER BY last_at DESC LIMIT ?", limit)

    def worst_first(self) -> Iterator[Alert]:
        self._save()
        query = "SELECT key FROM alerts WHERE scope = ? ORDER BY severity DESC, last_at DESC, key"
        for page in self._database.pages(_PAGE, query, self._scope.id):
            alerts = {alert.key: alert for alert in self._select(f"key {IN_LIST}", listed(page))}
            yield from (alerts[key] for key in page if key in alerts)

    def of_tasks(self, tasks: list[int], limit: int) -> list[Alert]:
        return self._select(f"task {IN_LIST} ORDER BY +last_at DESC, +key LIMIT ?", listed(tasks), limit)

    def counts(self) -> dict[str, int]:
        """By kind."""
        self._save()
        return dict(
            self._database.rows("SELECT kind, count(*) FROM alerts WHERE scope = ? GROUP BY kind", self._scope.id)
        )

    def spent(self, alert: Alert) -> float | None:
        """Dollars that its task spent between its first and last time; None where that is unknown."""
        if alert.task is None:
            return None
        if alert.first_at == alert.last_at:
            return 0.0
        return self._engine.ledger.spent(key_of(alert.task), Window(alert.first_at, alert.last_at))

    def as_json(self, alert: Alert) -> dict[str, object]:
        task = self._engine.tasks.named(alert.task)
        return {
            "id": f"{alert.key:x}",
            "kind": alert.kind,
            "severity": alert.severity,
            "count": alert.count,
            "message": alert.message,
            "cause": alert.cause,
            "next_step": next_step(alert.kind, alert.cause),
            "task": alert.task,
            "task_name": task and task.label,
            "host": (task and task.host) or None,
            "state": self.state_of(alert),
            "first": iso(alert.first_at),
            "last": iso(alert.last_at),
            "spent_usd": self.spent(alert),
            "evidence": [{"at": iso(item.at), "text": item.text, "span": item.span} for item in alert.evidence],
        }

    def _select(self, condition: str, *values: object) -> list[Alert]:
        self._save()
        return self._load(condition, *values)

    def _load(self, condition: str, *values: object) -> list[Alert]:
        items = self._database.column(
            f"SELECT item FROM alerts WHERE scope = ? AND {condition}", self._scope.id, *values
        )
        alerts = [self._database.decoded(_decode, item) for item in items]
        for alert in alerts:
            alert.acknowledged = alert.key in self._acknowledged
        return alerts

    def _save(self) -> None:
        if self._unsaved:
            with self._database.changing():
                alerts, self._unsaved = self._unsaved.values(), {}
                self._database.insert("REPLACE INTO alerts", list(map(self._row, alerts)))

    def _row(self, alert: Alert) -> tuple[object, ...]:
        tasks = (key_of(alert.task or ""), key_of(alert.rival) if alert.rival else 0)
        figures = (int(alert.passing), alert.severity, alert.last_at, alert.open_until)
        return (self._scope.id, alert.key, *tasks, alert.kind, *figures, pack(alert))
