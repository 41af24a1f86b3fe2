"""Whether the process that a side file names is the one that wrote it."""

from collections.abc import Sequence

from agenteye.engine.probing.machine import Machine, Process, parse_start
from agenteye.engine.probing.probe import Known
from agenteye.engine.probing.signal import Signal

_SLACK_SECONDS = 2


def is_writer(process: Process | None, start: str | None) -> bool:
    """`start` is in clock ticks on Linux, and elsewhere as `ps` prints it. Without it, any process may be."""
    if process is None:
        return False
    if start and start.isdigit() and process.started.isdigit():
        return start == process.started
    if start and process.started and (at := parse_start(start)) is not None:
        return abs(at - process.started_at) < _SLACK_SECONDS
    return True


def ended(machine: Machine, known: Sequence[Known]) -> dict[str, Signal]:
    """Those whose side file has outlived its process. A pid of another machine or container proves nothing."""
    said = {log.id: log.presence for log in known if log.presence and log.presence.pid and log.presence.state != "gone"}
    ours = {name: each for name, each in said.items() if each.pid_domain in (None, machine.pid_domain())}
    alive = machine.processes({each.pid for each in ours.values() if each.pid and 0 < each.pid < 2**31})
    dead = (name for name, each in ours.items() if not is_writer(alive.get(each.pid or 0), each.pid_started))
    return {name: Signal("look", "gone") for name in dead}
