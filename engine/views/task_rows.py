"""The task table: runs in order of need, each with its sub-agents below it."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from agenteye.engine.history.task import Task
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.live.status import Status
from agenteye.engine.model import State
from agenteye.engine.pipeline import Engine
from agenteye.engine.views.summaries import elapsed_seconds

Sort = Literal["attention", "cost", "tokens", "recent", "name"]
SORTS: tuple[Sort, ...] = ("attention", "cost", "tokens", "recent", "name")
URGENCY: dict[State, int] = {"blocked": 0, "stalled": 2, "failed": 3, "waiting": 4, "working": 5, "done": 6}
_ALARMED = 1
# The latest tasks that are considered: as a rule, and when history is shown or searched.
MAX_CURRENT, MAX_HISTORY = 1000, 3000
MAX_SEARCHED = 100_000
# With nothing going on, the table shows this many of the latest runs instead of nothing.
IDLE_RUNS = 15


class TaskRow(Struct, gc=False):
    id: str
    name: str
    # The lines that tie it to its parent.
    branch: str
    state: State
    line: str
    guess: bool
    # The kind of its worst open alert, if that is one to wake for.
    alarm: str | None
    host: str
    # For how long its host has been out of reach.
    stale: float | None
    model: str | None
    project: str | None
    elapsed: float
    context: int | None
    window: int | None
    # With its sub-agents'.
    totals: Totals
    claims: tuple[str, ...] | None
    wave: int | None
    vm: dict[str, int | bool | None] | None
    # Changes whenever it or a sub-agent has news.
    stamp: float


class TaskTable(Struct):
    rows: list[TaskRow]
    # Of the current tasks, whatever the filter.
    states: dict[State, int]
    hidden: int


class _Member:
    __slots__ = ("alarm", "children", "current", "matches", "status", "task", "totals", "urgency", "wave")

    def __init__(self, task: Task, status: Status) -> None:
        self.task, self.status = task, status
        self.children: list[_Member] = []
        self.totals, self.urgency = task.totals, URGENCY[status.state]
        self.current = self.matches = False
        self.wave: int | None = None
        self.alarm: str | None = None


_ORDERS: dict[Sort, Callable[[_Member], tuple[float | str, ...]]] = {
    "attention": lambda run: (
        run.urgency if run.current else 9,
        -(run.task.first_at or 0) if run.urgency < URGENCY["done"] and run.current else -run.task.active_at,
    ),
    "cost": lambda run: (-run.totals.picodollars,),
    "tokens": lambda run: (-(run.totals.tokens or 0),),
    "recent": lambda run: (-run.task.active_at,),
    "name": lambda run: (run.task.label.casefold(),),
}


def task_table(
    engine: Engine, sort: Sort, text: str, history: bool, keep: str | None, alarms: dict[str | None, str]
) -> TaskTable:
    """A filter searches history too. The task `keep` stays in the table, so that it does not slip from the cursor."""
    now, words = engine.clock(), text.casefold().split()
    recent = list(engine.tasks.latest(MAX_CURRENT, since=now - engine.config.timing.abandoned_hours * 3600))
    statuses = {task.id: engine.status(task, now) for task in recent}
    current = [task for task in recent if _is_current(engine, task, statuses[task.id], now)]
    states: dict[State, int] = {}
    for task in current:
        states[statuses[task.id].state] = states.get(statuses[task.id].state, 0) + 1
    kept = engine.tasks.named(keep)
    if words:
        searched = engine.tasks.latest(MAX_SEARCHED)
        found = (task for task in searched if _matches(task, statuses.get(task.id), words))
        wanted = [task for task, _ in zip(found, range(MAX_HISTORY), strict=False)]
    elif history:
        wanted = list(engine.tasks.latest(MAX_HISTORY))
    else:
        wanted = [*current, *([kept] if kept and kept.seen else [])]
    whole_families = not (words or current)
    if whole_families:
        wanted += _latest_runs(engine)
    shown = {task.id for task in wanted}
    roots = {root.id: root for root in map(engine.tasks.root_of, wanted)}
    runs = [_family(engine, root, statuses, now) for root in roots.values()]
    live = {task.id for task in current}
    for run in runs:
        _sum_up(run, live, shown, whole_families, alarms)
    runs.sort(key=lambda run: (*_ORDERS[sort](run), run.task.id))
    rows = [row for run in runs for row in _rows(engine, run, "", "", now)][:MAX_HISTORY]
    return TaskTable(rows, states, engine.tasks.count() - len(rows))


def _is_current(engine: Engine, task: Task, status: Status, now: float) -> bool:
    timing, quiet = engine.config.timing, now - task.active_at
    if status.state in ("working", "blocked") or (task.host in engine.down and status.state != "done"):
        return True
    if status.state == "done":
        return quiet < timing.history_minutes * 60
    # Most clients log no exit, so a session that has waited for long has probably been closed.
    return quiet < timing.run_over_minutes * 60 or (status.state == "waiting" and engine.signals.is_open(task.id, now))


def _matches(task: Task, status: Status | None, words: list[str]) -> bool:
    state = f"{status.state} {status.line}" if status else task.state if task.state == "failed" else "done"
    known = f"{task.label} {task.id} {task.host} {task.project or ''} {task.model or ''} {task.format} {state}"
    return all(word in known.casefold() for word in words)


def _latest_runs(engine: Engine) -> list[Task]:
    roots = {root.id: root for root in map(engine.tasks.root_of, list(engine.tasks.latest(IDLE_RUNS * 5)))}
    return list(roots.values())[:IDLE_RUNS]


def _family(engine: Engine, root: Task, statuses: dict[str, Status], now: float) -> _Member:
    keys = engine.tasks.family(root.key)[1:] if root.family_last_at else []
    tasks = sorted(
        (task for key in keys if (task := engine.tasks.get(key)) and task.seen), key=lambda task: task.first_at or 0
    )
    members = {task.id: _Member(task, statuses.get(task.id) or engine.status(task, now)) for task in (root, *tasks)}
    for task in tasks:
        members.get(task.parent_id or "", members[root.id]).children.append(members[task.id])
    return members[root.id]


def _sum_up(run: _Member, live: set[str], shown: set[str], whole: bool, alarms: dict[str | None, str]) -> None:
    order = [run]
    for member in order:
        order += member.children
    for member in reversed(order):
        member.current, member.matches = member.task.id in live, whole or member.task.id in shown
        if member.status.state == "working" and member.task.id in alarms:
            member.alarm, member.urgency = alarms[member.task.id], _ALARMED
        for child in member.children:
            member.totals += child.totals
            member.matches |= child.matches
            if child.current:
                # A sub-agent that failed or is done needs nothing from the user: its parent carries on.
                counts = child.urgency < URGENCY["failed"] or child.urgency == URGENCY["working"]
                member.urgency = min(member.urgency, child.urgency) if counts else member.urgency
                member.current = True
        _number_waves(member.children)


def _number_waves(siblings: list[_Member]) -> None:
    """A wave is the sub-agents that ran together; the next begins when all of them have ended."""
    wave, busy_until = 0, 0.0
    for member in siblings if any(member.task.paths for member in siblings) else ():
        task = member.task
        wave += (task.first_at or 0) >= busy_until
        ended = member.status.state not in ("working", "blocked")
        member.wave, busy_until = wave, max(busy_until, (task.last_at or 0) if ended else float("inf"))


def _rows(engine: Engine, member: _Member, branch: str, stem: str, now: float) -> Iterator[TaskRow]:
    task, status = member.task, member.status
    down_since = engine.down.get(task.host)
    yield TaskRow(
        task.id,
        task.label,
        branch,
        status.state,
        status.line,
        status.guess,
        member.alarm,
        task.host,
        None if down_since is None else now - down_since,
        task.model,
        task.project,
        elapsed_seconds(task, status, down_since or now),
        task.context,
        engine.context_window(task),
        member.totals,
        task.paths,
        member.wave,
        task.vm,
        task.active_at + member.totals.picodollars,
    )
    children = [child for child in member.children if child.matches] if len(stem) < 40 else []
    for child in children:
        last = child is children[-1]
        yield from _rows(engine, child, stem + ("└ " if last else "├ "), stem + ("  " if last else "│ "), now)
