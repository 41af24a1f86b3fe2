"""What a client's `live.PROBE` is given and gives back."""

import contextlib
import fnmatch
import importlib
import importlib.util
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache

from msgspec import Struct

from agenteye.engine.model import Presence, State
from agenteye.engine.parsing.client import Client, Environment
from agenteye.engine.probing.machine import Machine, Process, Setting, Unseen
from agenteye.engine.probing.signal import Seat, Signal
from agenteye.engine.probing.tmux import Pane, Tmux, socket_in

MAX_HOMES = 20


class Known(Struct, frozen=True, kw_only=True):
    """A recent conversation among the sources, as its log tells it."""

    id: str
    # The client's own id for it.
    session: str
    client: str | None
    # Its log on that machine, or else its side file.
    path: str
    folder: str | None = None
    title: str | None = None
    began: float = 0.0
    last_at: float = 0.0
    state: State | None = None
    is_subagent: bool = False
    presence: Presence | None = None


class Instance(Struct, frozen=True, eq=False):
    """One running client."""

    seat: Seat
    command: list[str]
    # Its real working folder.
    folder: str
    # The folders that its environment has it log to, both as spelt and by their real paths.
    sources: list[str]
    # Its pane's.
    title: str = ""

    def writes(self, place: str) -> bool:
        path = f"{place}/"
        return any(path.startswith(f"{each}/") or fnmatch.fnmatchcase(path, f"{each}/*") for each in self.sources)


class View:
    """One look at one machine."""

    def __init__(self, machine: Machine, roots: Sequence[tuple[str, bool]], covers: Callable[[str], bool]) -> None:
        """`roots` are the sources there, each with whether it is a default one; `covers` tests a path."""
        self.machine, self.roots, self.covers = machine, roots, covers
        self._panes: dict[str, dict[str, Pane]] = {}

    def seat(self, process: Process, setting: Setting | None, headless: bool = False) -> tuple[Seat, str]:
        """With its pane's title."""
        tty = setting.tty if setting else None
        socket = socket_in(setting.variables.get("TMUX")) if setting and tty else None
        if socket and socket not in self._panes:
            self._panes[socket] = {}
            with contextlib.suppress(Unseen):
                self._panes[socket] = Tmux(self.machine, socket).panes()
        pane = self._panes[socket].get(tty or "") if socket else None
        if pane is None:
            return Seat(process, headless=headless or not tty), ""
        # A pane keeps the title of whatever last set one.
        return Seat(process, socket, pane.id, headless), "" if headless or process.suspended else pane.title

    def homes(self, client: Client, known: Sequence[Known], parts: tuple[str, ...]) -> list[str]:
        """The client's own folders among the sources, told by the names of the `parts` that they hold."""
        inner = re.compile(f"(.*)/(?:{'|'.join(parts)})(?=/|$)")
        usual = re.compile(f"(.*/(?:{client.home_name}))(?=/|$)")
        found = [inner.match(log.path) for log in known]
        found += [usual.match(path) or (optional and inner.fullmatch(path)) or None for path, optional in self.roots]
        homes = {match[1] for match in found if match}
        there = self.machine.folders([f"{home}/{part}" for home in homes for part in parts])
        return sorted(home for home in homes if any(f"{home}/{part}" in there for part in parts))[:MAX_HOMES]

    def instances(
        self, client: Client, paths: Collection[str], is_headless: Callable[[list[str]], bool]
    ) -> tuple[list[Instance], bool]:
        """Those that write to one of `paths`, and whether there may be more. Nothing else is asked of any other."""
        commands = self.machine.running(client.programs)
        # A launcher's child is the client itself.
        launchers = {
            process.parent
            for process, words in commands.items()
            for above in commands
            if above.pid == process.parent and _relaunches(commands[above], words)
        }
        settings = self.machine.settings([process for process in commands if process.pid not in launchers])
        sources = {process: _sources(client, setting) for process, setting in settings.items()}
        real = self.machine.folders({path for each in sources.values() for path in each})
        found = []
        for process, setting in settings.items():
            own = [*sources[process], *(real[path] for path in sources[process] if path in real)]
            instance = Instance(Seat(process), commands[process], setting.folder, own)
            if any(map(instance.writes, paths)):
                seat, title = self.seat(process, setting, is_headless(commands[process]))
                found.append(Instance(seat, instance.command, instance.folder, own, title))
        return found, len(settings) + len(launchers) < len(commands)


def _relaunches(launcher: list[str], child: list[str]) -> bool:
    """It passes its own arguments on, and the word before them is the program."""
    arguments = [word for word in launcher[2:] if word]
    before = len(child) - len(arguments) - 1
    return before >= 0 and child[before + 1 :] == arguments and "/" in child[before]


def _sources(client: Client, setting: Setting) -> list[str]:
    """A client that has no folder of its own logs where it runs."""
    home = setting.variables.get("HOME")
    paths = list(client.folders(Environment(setting.variables))) or [setting.folder]
    spelt = (home.rstrip("/") + path[1:] if home and path.startswith("~") else path for path in paths)
    return [path if path.startswith(("/", "~")) else f"{setting.folder}/{path}" for path in spelt]


class Probe:
    """One for each client and machine. It may remember what it saw."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def look(self, view: View, known: Sequence[Known]) -> dict[str, Signal]:
        """Signals by task id, also for conversations that have no log yet. One left out is judged by its log."""
        raise NotImplementedError

    def interrupt(self, machine: Machine, socket: str, session: str) -> None:
        """Ends a turn through the daemon that a signal named."""
        raise NotImplementedError

    def end_commands(self, machine: Machine, socket: str, session: str) -> None:
        """Ends the commands that outlived the turn."""
        raise NotImplementedError

    def commands_left(self, machine: Machine, socket: str, session: str) -> list[str]:
        raise NotImplementedError


@cache
def own_probe(client: Client) -> type[Probe] | None:
    name = f"agenteye.engine.readers.{client.name}.live"
    try:
        found = client.name and importlib.util.find_spec(name)
    except ModuleNotFoundError:  # the folder has another name than its client
        return None
    probe: type[Probe] | None = importlib.import_module(f"{name}.probe").PROBE if found else None
    return probe
