"""All that differs by platform. Tests simulate another one by replacing `system`."""

import os
import sys
from typing import Literal

from agenteye.engine.errors import AgenteyeError

System = Literal["linux", "macos", "windows", "unix"]
_SYSTEMS: dict[str, System] = {"linux": "linux", "darwin": "macos", "win32": "windows"}


def system() -> System:
    return _SYSTEMS.get(sys.platform, "unix")


def is_windows() -> bool:
    return system() == "windows"


def refuse_on_windows(what: str) -> None:
    if is_windows():
        raise AgenteyeError(f"{what} does not work on Windows; WSL has what it needs")


def slashed(path: str) -> str:
    """A path of this machine as the engine spells all paths."""
    return path.replace("\\", "/") if is_windows() else path


def pid_domain() -> str | None:
    """Where this machine's pids mean something, as clients write it. A container has a domain of its own."""
    if system() != "linux":
        return {"macos": "darwin", "windows": "win32"}.get(system(), sys.platform)
    try:
        with open("/etc/machine-id") as file:
            machine = file.read().strip()
    except OSError:
        machine = ""
    try:
        return f"linux:{machine}:{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return None


def start_ticks(started_at: float, booted_at: float) -> int | None:
    """A process's start as Linux counts it. Unlike a time of day, that survives a change of the clock."""
    return round((started_at - booted_at) * os.sysconf("SC_CLK_TCK")) if system() == "linux" else None


def lock_table() -> str | None:
    """The kernel's list of file locks, where there is one. Elsewhere a holder is found by its open files."""
    if system() != "linux":
        return None
    try:
        with open("/proc/locks") as file:
            return file.read()
    except OSError:
        return None
