"""All that differs by platform. Tests simulate another one by replacing `system`."""

import contextlib
import os
import sys
from typing import Literal

from agenteye.engine.errors import AgenteyeError

System = Literal["linux", "macos", "windows", "unix"]
_SYSTEMS: dict[str, System] = {"linux": "linux", "darwin": "macos", "win32": "windows"}
_PTS_MAJOR = 136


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


def has_drive(path: str) -> bool:
    """`C:logs` is a path on Windows, and a host's folder elsewhere."""
    return is_windows() and path[1:2] == ":"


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


def descendants(pid: int) -> list[int]:
    """Linux lists a process's children, so that no other process need be asked for its parent."""
    import glob

    import psutil

    if system() != "linux":
        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    found = [pid]
    for parent in found:
        for path in glob.glob(f"/proc/{parent}/task/*/children"):
            with contextlib.suppress(OSError), open(path) as file:
                found += map(int, file.read().split())
    return found[1:]


def lock_table() -> str | None:
    """The kernel's list of file locks, where there is one. Elsewhere a holder is found by its open files."""
    if system() != "linux":
        return None
    try:
        with open("/proc/locks") as file:
            return file.read()
    except OSError:
        return None


def terminal_in(stat: str) -> str | None:
    """The pseudo-terminal in a line of Linux's /proc/PID/stat."""
    fields = stat.rpartition(")")[2].split()
    device = int(fields[4]) if fields[4:] and fields[4].isdigit() else 0
    return f"/dev/pts/{device & 0xFF | device >> 12 & 0xFFF00}" if device >> 8 & 0xFFF == _PTS_MAJOR else None


def terminal_named(name: str) -> str | None:
    """From what `ps -o tty=` prints."""
    return f"/dev/{name.strip()}" if name.strip()[:1].isalpha() else None


def terminal_of(pid: int) -> str | None:
    """Not through psutil, which lists the terminals once and so knows none that was opened later."""
    import subprocess

    try:
        if system() == "linux":
            with open(f"/proc/{pid}/stat", errors="replace") as file:
                return terminal_in(file.read())
        if not is_windows():
            words = ["ps", "-o", "tty=", "-p", str(pid)]
            return terminal_named(subprocess.run(words, capture_output=True, text=True, timeout=3).stdout)
    except (OSError, subprocess.TimeoutExpired):
        pass
    return None
