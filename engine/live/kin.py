"""Gathers what a task's family means for its status."""

from agenteye.engine.history.task import Task
from agenteye.engine.history.tasks import Tasks
from agenteye.engine.live.signals import Signals
from agenteye.engine.live.status import ALONE, Kin, held_up


def below(tasks: Tasks, task: Task) -> list[Task]:
    """Its sub-agents, and theirs."""
    keys = tasks.family(task.key)[1:] if task.family_last_at else []
    return [child for key in keys if (child := tasks.get(key)) and child.seen]


def kin_of(tasks: Tasks, signals: Signals, task: Task, now: float) -> Kin:
    kin = ALONE
    if task.parent_id and (above := list(tasks.ancestors(task))):
        orphaned = any(each.exited and (each.state_at or 0) >= (task.last_at or 0) for each in above)
        kin = Kin(above[-1].id, orphaned)
    if task.family_last_at and (signal := signals.best(task.id, now)) and signal.state == "blocked":
        calls = [call for child in below(tasks, task) if child.state != "done" and (call := held_up(child))]
        kin = kin._replace(asking=max(calls, key=lambda call: (call.gate is not None, call.start), default=None))
    return kin
