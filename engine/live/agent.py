"""An agent as it stands at one moment, for those who act on it from another thread than the engine's."""

from collections.abc import Callable
from typing import NamedTuple

from agenteye.engine.live.lookout import Lookout
from agenteye.engine.live.status import Status
from agenteye.engine.parsing.client import Client
from agenteye.engine.probing.signal import Seat, Signal


class Agent(NamedTuple):
    id: str
    name: str
    session: str
    project: str | None
    client: Client
    status: Status
    # None for a source that is no machine's files, such as a pipe.
    lookout: Lookout | None
    # On its machine's clock.
    turn_at: float
    # The names of its sub-agents that are at work.
    subagents: tuple[str, ...]
    # Its own turn is over, so that only they keep it busy.
    in_background: bool

    @property
    def signal(self) -> Signal | None:
        """What a look has just shown."""
        signal = self.status.signal
        return signal if signal and signal.origin == "look" else None

    @property
    def seat(self) -> Seat | None:
        return self.signal.seat if self.signal else None

    @property
    def is_open(self) -> bool:
        return self.signal is not None and self.signal.state != "gone"

    @property
    def host(self) -> str:
        return self.lookout.host if self.lookout else ""

    @property
    def described(self) -> str:
        seat = self.seat
        place = None if seat is None else f"pane {seat.pane}" if seat.pane else f"pid {seat.process.pid}"
        facts = (self.client.title, self.project, place, self.host and f"on {self.host}")
        return f'"{self.name}" ({", ".join(filter(None, facts))})'


# Looks again, trusting nothing that was seen before.
Recheck = Callable[[], Agent]
