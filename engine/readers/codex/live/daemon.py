"""The daemon that runs Codex's interactive sessions, whichever pane displays them."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from agenteye import __version__
from agenteye.engine.model import Needs, Told
from agenteye.engine.probing.machine import Machine, Message, Unseen

SOCKET = "app-server-control/app-server-control.sock"
_FLAGS: dict[str, Needs] = {"waitingOnApproval": "approval", "waitingOnUserInput": "answer"}
_STATES: dict[str, Told] = {"active": "working", "idle": "waiting", "systemError": "waiting"}


class _Status(Struct):
    type: str = ""
    activeFlags: list[str] = []


class Thread(Struct):
    id: str
    status: _Status = field(default_factory=_Status)
    cwd: str | None = None
    name: str | None = None
    createdAt: float | None = None
    ephemeral: bool = False
    originator: str | None = None
    parentThreadId: str | None = None

    @property
    def needs(self) -> Needs | None:
        return next((_FLAGS[flag] for flag in self.status.activeFlags if flag in _FLAGS), None)

    @property
    def state(self) -> Told:
        return "blocked" if self.needs else _STATES.get(self.status.type, "open")


def is_daemon(command: list[str]) -> bool:
    """An editor starts a server of its own, which listens on no socket."""
    return "app-server" in command and any(word.endswith("unix://") or word == "--managed-daemon" for word in command)


def _ask(machine: Machine, socket: str, requests: Sequence[tuple[str, Message]]) -> list[Message]:
    """Only once it holds a thread: the name of its first caller is recorded as that of the user's own client."""
    hello = {"clientInfo": {"name": "agenteye", "version": __version__}, "capabilities": {"experimentalApi": True}}
    greeting: list[Message] = [{"id": 0, "method": "initialize", "params": hello}, {"method": "initialized"}]
    asked = [{"id": number, "method": name, "params": given} for number, (name, given) in enumerate(requests, 1)]
    return machine.exchange(socket, greeting + asked)[1:]


def _result(machine: Machine, socket: str, method: str, **given: object) -> Any:
    (reply,) = _ask(machine, socket, [(method, given)])
    if "result" not in reply:
        raise Unseen(f"Codex's daemon refused {method}: {reply.get('error')}")
    return reply["result"]


def _listed(machine: Machine, socket: str, method: str, **given: object) -> list[Message]:
    try:
        return msgspec.convert(_result(machine, socket, method, **given)["data"], list[Message])
    except (msgspec.ValidationError, KeyError, TypeError):
        raise Unseen(f"Codex's daemon answered {method} in an unknown way") from None


def read_threads(machine: Machine, socket: str, sessions: Sequence[str]) -> dict[str, Thread]:
    threads = {}
    for reply in _ask(machine, socket, [("thread/read", {"threadId": session}) for session in sessions]):
        try:
            thread = msgspec.convert(reply["result"]["thread"], Thread)
        except (msgspec.ValidationError, KeyError, TypeError):
            continue
        threads[thread.id] = thread
    return threads


def interrupt(machine: Machine, socket: str, session: str, turn: str | None = None) -> None:
    if turn is None:
        latest = _listed(machine, socket, "thread/turns/list", threadId=session, limit=1)
        turn = next((each.get("id") for each in latest if each.get("status") == "inProgress"), None)
    if turn:
        _result(machine, socket, "turn/interrupt", threadId=session, turnId=turn)


def commands(machine: Machine, socket: str, session: str) -> list[str]:
    running = _listed(machine, socket, "thread/backgroundTerminals/list", threadId=session)
    return [str(each.get("command") or "a command") for each in running]


def end_commands(machine: Machine, socket: str, session: str) -> None:
    _result(machine, socket, "thread/backgroundTerminals/clean", threadId=session)
