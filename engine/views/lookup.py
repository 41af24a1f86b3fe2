"""Finds the task that a command's TASK argument means."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain

from agenteye.engine import units
from agenteye.engine.errors import UsageError
from agenteye.engine.history.task import Task
from agenteye.engine.model import local_id
from agenteye.engine.pipeline import Engine

MAX_LISTED = 20


def own_id(task: Task) -> str:
    """What its client calls the conversation."""
    return task.session or local_id(task.id)


def task_named(engine: Engine, wanted: str) -> Task:
    """Raises a `UsageError` that lists the candidates if there is no such task, or more than one."""
    if (task := engine.tasks.named(wanted)) and task.seen:
        return task
    # The first test that any task passes decides. Sub-agents may share their parent's session.
    tests: tuple[Callable[[Task], bool], ...] = (
        lambda task: own_id(task) == wanted and not task.parent_id,
        lambda task: own_id(task) == wanted,
        lambda task: task.label == wanted or _starts(task, wanted),
        lambda task: own_id(task).startswith(wanted) and not task.parent_id,
        lambda task: wanted.casefold() in (task.label.casefold(), (task.name or "").casefold()),
    )
    passed, similar, latest = [_Candidates() for _ in tests], _Candidates(), _Candidates()
    for task in chain(engine.tasks.in_dispatch_order(), engine.tasks.just_opened()):
        for test, candidates in zip(tests, passed, strict=True):
            if wanted and test(task):
                candidates.add(task)
        if wanted and wanted.casefold() in task.label.casefold():
            similar.add(task)
        if not task.parent_id:
            latest.add(task)
    if found := next((candidates for candidates in passed if candidates.count), None):
        if found.count == 1:
            return found.latest[0]
        raise UsageError(f"{wanted!r} could be any of {found.count:,} tasks{found.note}:", found.lines(engine))
    if similar.count:
        raise UsageError(f"there is no task {wanted!r}; these names hold it{similar.note}:", similar.lines(engine))
    if latest.count:
        raise UsageError(f"there is no task {wanted!r}; there are these{latest.note}:", latest.lines(engine))
    raise UsageError(f"there is no task {wanted!r}, nor any other; agenteye doctor shows what was read")


def _starts(task: Task, wanted: str) -> bool:
    """Where a sub-agent's id extends its run's, the start of the run's id means the run."""
    run, slash, _ = task.id.partition("/")
    return task.id.startswith(wanted) and not (slash and task.parent_id and run.startswith(wanted))


class _Candidates:
    def __init__(self) -> None:
        self.count = 0
        self.latest: deque[Task] = deque(maxlen=MAX_LISTED)

    def add(self, task: Task) -> None:
        self.count += 1
        self.latest.append(task)

    @property
    def note(self) -> str:
        return f" (the latest {MAX_LISTED} of {self.count:,})" if self.count > MAX_LISTED else ""

    def lines(self, engine: Engine) -> Sequence[str]:
        zone = engine.config.zone
        return [
            f"{task.id}  {units.clock(task.first_at, zone, '%Y-%m-%d %H:%M')}  {task.label}" for task in self.latest
        ]
