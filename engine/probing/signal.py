"""What is known of an agent beside its log."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agenteye.engine.model import Needs, Told
from agenteye.engine.probing.machine import Process

# A look at the machine that the agent runs on; or a side file among the sources, which may have outlived its writer.
SignalOrigin = Literal["look", "file"]


class Seat(Struct, frozen=True, gc=False):
    """Where a client runs."""

    process: Process
    # The tmux server's socket, and a pane there such as "%3".
    tmux: str | None = None
    pane: str | None = None
    # It has no screen, and so takes no keys.
    headless: bool = False


class Signal(Struct, frozen=True, gc=False):
    """`at` and `seen` are on the clock of the agent's machine, as its log is; `expires` is on ours."""

    origin: SignalOrigin
    state: Told
    # Since when it has been so, if that is known.
    at: float | None = None
    # When it was last known to be so.
    seen: float = 0.0
    expires: float = math.inf
    # What it was before it was gone, and when that was last seen.
    was: Told | None = None
    was_at: float = 0.0
    needs: Needs | None = None
    seat: Seat | None = None
    # With no sure seat, those that fit.
    maybe: tuple[Seat, ...] = ()
    # The socket of a daemon that runs it. Its seat then only displays it.
    daemon: str | None = None
    # For a conversation that has no log yet.
    folder: str | None = None

    def says_the_same(self, other: "Signal") -> bool:
        return replace(other, seen=self.seen, expires=self.expires) == self
