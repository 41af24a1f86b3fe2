"""An alert."""

from typing import Literal

from msgspec import Struct, field

from agenteye.engine.alerts.causes import Cause

AlertKind = Literal["errors", "anomaly", "loop", "stall", "budget", "context", "conflict", "quota", "guard"]
MAX_EVIDENCE = 50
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
    # At 0 it is no alert yet, and is kept only in case it grows or recurs.
    severity: float = 0.0
    count: int = 0
    message: str = ""
    cause: Cause | None = None
    # The first and the latest.
    evidence: list[Evidence] = field(default_factory=list)
    # When it resolves by itself, on our clock; 0 if its cause is over.
    open_until: float = NEVER
    acknowledged: bool = False
    # It rests on the clock or on this process, not on the logs alone, and so is not kept for the next one.
    passing: bool = False
    # The other task of a conflict.
    rival: str | None = None
    # The agent gave up at the end of this incident.
    ended_task: bool = False
    # The tasks above its own, nearest first.
    above: tuple[str, ...] = ()
    # Equal for one error in whichever task, or 0.
    gist: int = 0
    # It stands for several tasks' alerts, in so many conversations. Its `task` is the latest of them.
    shared: bool = False
    conversations: int = 1
    # The key of the alert under which this incident was first told, if that is another.
    incident: int = 0

    @property
    def told_as(self) -> int:
        """Whoever tells the user of each incident once goes by this."""
        return self.incident or self.key

    def add(self, evidence: Evidence) -> None:
        if len(self.evidence) == MAX_EVIDENCE:
            del self.evidence[MAX_EVIDENCE // 2]
        self.evidence.append(evidence)
        if evidence.at is not None:
            self.first_at, self.last_at = min(self.first_at, evidence.at), max(self.last_at, evidence.at)
