"""Whether the process that a client's status file names is still running."""

import os
from functools import cache

from agenteye.engine.live.signals import signal_of
from agenteye.engine.model import Presence
from agenteye.engine.probing.signal import Signal


def checked(presence: Presence, host: str) -> Signal:
    if not host and is_running(presence) is False:
        return Signal("file", "gone", float("inf"), 0.0)
    return signal_of(presence)


@cache
def _own_domain() -> str | None:
    try:
        with open("/etc/machine-id") as file:
            return f"linux:{file.read().strip()}:{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return None


def is_running(presence: Presence) -> bool | None:
    """None if we cannot tell: the file was written on another machine, or in another container."""
    foreign = presence.pid_domain is not None and presence.pid_domain != _own_domain()
    if presence.pid is None or foreign or os.name != "posix":
        return None
    try:
        with open(f"/proc/{presence.pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        # A different start time means that the number has gone to another process.
        reused = (presence.pid_started or "").isdigit() and fields[19].decode() != presence.pid_started
        return fields[0] != b"Z" and not reused
    except (OSError, IndexError):
        pass
    try:
        os.kill(presence.pid, 0)  # signal 0 only asks
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
