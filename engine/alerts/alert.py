"""An alert, and the book in which all of them are kept."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from agenteye.engine.alerts.causes import Cause, next_step
from agenteye.engine.bounded import Recent
from agenteye.engine.ledger.ledger import Window
from agenteye.engine.model import Span, key_of
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.database import IN_LIST, listed
from agenteye.engine.state.shelf import Shelf
from agenteye.engine.timestamps import iso

AlertKind = Literal["errors", "anomaly", "loop", "stall", "budget", "context", "conflict"]
MAX_EVIDENCE = 50
MAX_HELD = 500
MAX_MUTED = 1000
NEVER = 1e18


class Evidence(Struct, array_like=True, gc=False):
    at: float | None
    text: str
    span: str | None = None
    note: int | None = None


class Alert(Struct, array_like=True, gc=False):
    key: int
    kind: AlertKind
    task: str | None
    # Equal for incidents of one sort in one task. Muting and the hook's cool-down go by it.
    signature: str
    first_at: float
    last_at: float
    severity: float = 0.0
    count: int = 0
    message: str = ""
    cause: Cause | None = None
    # The first and the latest.
    evidence: list[Evidence] = field(default_factory=list)
    # When it resolves by itself, on our clock.
    open_until: float = NEVER
    acknowledged: bool = False
    # How often listeners have been told of it: 1 when it is new.
    published: int = 0
    # The agent gave up at the end of this incident.
    ended_task: bool = False
    # The tasks above its own, nearest first.
    above: tuple[str, ...] = ()

    def add(self, evidence: Evidence) -> None:
        if len(self.evidence) == MAX_EVIDENCE:
            del self.evidence[MAX_EVIDENCE // 2]
        self.evidence.append(evidence)
        if evidence.at is not None:
            self.first_at, self.last_at = min(self.first_at, evidence.at), max(self.last_at, evidence.at)


class AlertBook:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._muted: Recent[str, None] = Recent(MAX_MUTED)
        self.shelf = Shelf(
            engine.database,
            "alerts",
            Alert,
            {
                "task": lambda alert: key_of(alert.task or ""),
                "open_until": lambda alert: alert.open_until,
                "rank": lambda alert: alert.severity * 1e12 + alert.last_at,
            },
            MAX_HELD,
        )

    def get(self, key: int | None) -> Alert | None:
        return self.shelf.get(key) if key else None

    def begin(self, kind: AlertKind, task: str | None, sort: object, at: float, incident: object = None) -> Alert:
        """The alert for one `incident` of a `sort`, new or as it stands. It is kept once it is published."""
        signature = f"{kind} {task} {sort}"
        key = key_of(f"{signature} {incident}")
        return self.shelf.get(key) or Alert(key, kind, task, signature, at, at)

    def ongoing(self, kind: AlertKind, task: str | None, sort: object, at: float) -> Alert:
        """The unresolved alert of a `sort`, or else a new one."""
        new = self.begin(kind, task, sort, at, at)
        unresolved = self.shelf.select("WHERE task = ? AND open_until > ?", key_of(task or ""), self._engine.clock())
        return next((alert for alert in unresolved if alert.signature == new.signature), new)

    def publish(self, alert: Alert, live: bool, lingers: bool = False) -> None:
        """An alert that `lingers` resolves by itself unless it is published again."""
        task = self._engine.tasks.named(alert.task)
        if task and task.parent_id:
            alert.above = tuple(above.id for above in self._engine.tasks.ancestors(task))
        alert.published += 1
        if lingers:
            heard = max(alert.last_at - (task.clock_skew if task else 0), self._engine.clock() if live else 0)
            alert.open_until = heard + self._engine.config.alerts.resolve_seconds
        alert.severity = round(min(alert.severity, 1.0), 2)
        self.shelf.put(alert.key, alert)
        for listener in self._engine.listeners:
            listener.on_alert(alert, live and not self.is_muted(alert))

    def resolve(self, key: int | None) -> None:
        if (alert := self.get(key)) and alert.open_until > self._engine.clock():
            alert.open_until = self._engine.clock()
            self.publish(alert, live=False)

    def retract(self, spans: list[Span]) -> None:
        """Drops the alerts that rest on these spans alone. The record that replaced them raises its own."""
        gone = {span.id for span in spans if span.kind == "tool"}
        for alert in list(self.of_tasks([key_of(task) for task in {span.task for span in spans}], -1)) if gone else ():
            if alert.evidence and all(item.span in gone for item in alert.evidence):
                self.shelf.remove(alert.key)

    def toggle_acknowledged(self, key: int) -> None:
        if alert := self.get(key):
            alert.acknowledged = not alert.acknowledged
            self.shelf.put(key, alert)

    def toggle_muted(self, key: int) -> None:
        if (alert := self.get(key)) and self._muted.pop(alert.signature, False) is False:
            self._muted.put(alert.signature, None)

    def is_muted(self, alert: Alert) -> bool:
        return alert.signature in self._muted or alert.kind in self._engine.config.alerts.mute

    def state_of(self, alert: Alert) -> str:
        if alert.open_until <= self._engine.clock():
            return "resolved"
        return "muted" if self.is_muted(alert) else "acknowledged" if alert.acknowledged else "open"

    def latest(self, limit: int = -1, unresolved: bool = False) -> Iterator[Alert]:
        since = self._engine.clock() if unresolved else 0
        return self.shelf.select("WHERE open_until > ? ORDER BY open_until DESC LIMIT ?", since, limit)

    def worst_first(self) -> Iterator[Alert]:
        return self.shelf.select("ORDER BY rank DESC, key")

    def of_tasks(self, tasks: list[int], limit: int) -> Iterator[Alert]:
        return self.shelf.select(f"WHERE task {IN_LIST} ORDER BY open_until DESC LIMIT ?", listed(tasks), limit)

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
