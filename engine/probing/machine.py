"""What can be asked of a machine, here or over ssh. Every method may raise `Unseen`."""

import posixpath
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, Literal

from msgspec import Struct

from agenteye.engine.bounded import Recent

# On a machine where this variable holds a pid, clients are searched for among that process's descendants only.
UNDER = "AGENTEYE_UNDER_PID"
MAX_REMEMBERED = 5000
MAX_FILES = 1000
MAX_FILE_BYTES = 32 << 10
RUN_SECONDS = 3
# A process this young may yet turn into another program.
SETTLED_SECONDS = 5
_PATH_SECONDS = 10
# Node's main thread, and so its process, has had several names.
_INTERPRETERS = r"node|nodejs|MainThread|node-MainThread|bun|deno|[Pp]ython[0-9.]*"
_ENTRY_POINTS = ("index", "cli", "main", "__main__")

Message = dict[str, Any]
Ending = Literal["INT", "TERM"]


class Unseen(Exception):
    """The machine cannot tell. That is not the same as there being nothing."""


class Process(Struct, frozen=True, gc=False):
    pid: int
    parent: int
    name: str
    # Tells it from a later process with its pid: on Linux, the clock ticks between the boot and its start.
    started: str
    started_at: float
    suspended: bool = False


class Setting(Struct, frozen=True):
    folder: str
    tty: str | None
    # Only those that were asked for.
    variables: dict[str, str]


class Machine(ABC):
    def __init__(self, variables: Collection[str]) -> None:
        """Of a process's environment, only `variables` and those that lead to its pane are ever kept."""
        self._variables = sorted({*variables, "HOME", "TMUX"})
        self._commands: Recent[Process, list[str]] = Recent(MAX_REMEMBERED)
        self._settings: Recent[Process, Setting] = Recent(MAX_REMEMBERED)
        self._paths: Recent[str, tuple[float, str | None]] = Recent(MAX_REMEMBERED)

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def pid_domain(self) -> str | None: ...

    @abstractmethod
    def processes(self, pids: Collection[int]) -> dict[int, Process]:
        """Those that are alive."""

    @abstractmethod
    def named(self, pattern: str) -> list[Process]:
        """Those whose short name matches an extended regular expression."""

    @abstractmethod
    def holders(self, folder: str, suspects: Collection[int]) -> dict[str, int]:
        """Who has locked which file there, by its name. Where locks are not listed, who of `suspects` has it open."""

    @abstractmethod
    def files(self, folder: str, pattern: str) -> dict[str, bytes]:
        """The files that match a glob, by name; of a large one, its end."""

    @abstractmethod
    def run(self, words: Sequence[str]) -> str:
        """What a program prints, if it succeeds."""

    @abstractmethod
    def exchange(self, socket: str, messages: Sequence[Message]) -> list[Message]:
        """A JSON-RPC conversation over a WebSocket on a Unix socket: a reply for each message that has an id."""

    @abstractmethod
    def end(self, process: Process, how: Ending) -> bool:
        """Signals it, unless it has ended or its pid has passed to another."""

    @abstractmethod
    def _read_commands(self, pids: list[int]) -> dict[int, list[str]]: ...

    @abstractmethod
    def _read_settings(self, pids: list[int]) -> dict[int, Setting]: ...

    @abstractmethod
    def _resolve(self, paths: list[str]) -> list[str | None]: ...

    def refresh(self) -> None:
        """Forgets what may have changed unnoticed."""
        self._paths.clear()
        self._settings.clear()

    def commands(self, processes: Sequence[Process]) -> dict[Process, list[str]]:
        new = [process for process in processes if process not in self._commands]
        found = self._read_commands([process.pid for process in new]) if new else {}
        for process in new:
            if process.pid in found and self.now() - process.started_at > SETTLED_SECONDS:
                self._commands.put(process, found[process.pid])
        return {process: self._commands.get(process) or found.get(process.pid, []) for process in processes}

    def settings(self, processes: Sequence[Process]) -> dict[Process, Setting]:
        """Another user's process has none."""
        new = {process.pid: process for process in processes if process not in self._settings}
        for pid, setting in (self._read_settings(list(new)) if new else {}).items():
            self._settings.put(new[pid], setting)
        return {process: self._settings[process] for process in processes if process in self._settings}

    def folders(self, paths: Collection[str]) -> dict[str, str]:
        """The real path of each that is a folder."""
        now = time.monotonic()
        new = [path for path in set(paths) if self._paths.get(path, (0.0,))[0] < now]
        for path, real in zip(new, self._resolve(new) if new else (), strict=False):
            self._paths.put(path, (now + (_PATH_SECONDS if real else 1), real))
        return {path: real for path in paths if (real := self._paths.get(path, (0.0, None))[1])}

    def running(self, programs: Sequence[str]) -> dict[Process, list[str]]:
        """The processes of these programs, each with its command."""
        # Linux cuts a name at 15 characters.
        names = "|".join((_INTERPRETERS, *(f"{name[:12]}[^ ]*" for name in programs)))
        commands = self.commands(self.named(names))
        return {process: words for process, words in commands.items() if is_program(words, programs)}


def parse_start(text: str) -> float | None:
    """A start as `ps -o lstart` prints it in UTC."""
    import calendar

    try:
        return calendar.timegm(time.strptime(text.strip(), "%a %b %d %H:%M:%S %Y"))
    except ValueError:
        return None


def is_program(command: Sequence[str], programs: Collection[str]) -> bool:
    """A process that has given itself a title has that as its first word."""
    words = [word for word in command[:8] if word and not word.startswith("-")]
    if len(words) > 1 and re.fullmatch(_INTERPRETERS, posixpath.basename(words[0])):
        del words[0]
    *folders, file = (words[0] if words else "").replace("\\", "/").split("/")
    name = file.partition(" ")[0].lstrip(".").partition(".")[0]
    return name in programs or (name in _ENTRY_POINTS and any(folder in programs for folder in folders[-3:]))
