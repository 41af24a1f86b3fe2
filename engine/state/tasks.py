"""The agents: what each is doing, whose child it is and what it has used."""

import sqlite3
from collections.abc import Iterator

from msgspec import Struct, field

from agenteye.engine.ingest.delivery import Origin
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import Dispatch, Gate, Kind, Span, TaskUpdate, Usage, key_of
from agenteye.engine.state.shelf import Shelf

MAX_HELD = 1000
MAX_OPEN_CALLS = 100
MAX_DEPTH = 100
_REPLACED = (
    "parent",
    "likely_parent",
    "spawned_by",
    "prompt_key",
    "title",
    "model",
    "context_window",
    "paths",
    "passive",
    "client",
    "session",
    "folder",
    "branch",
    "housekeeping",
    "last_prompt",
    "last_reply",
)


class OpenCall(Struct, array_like=True, gc=False):
    id: str
    kind: Kind
    name: str
    summary: str
    start: float
    gate: Gate | None


class Task(TaskUpdate, array_like=True, gc=False):
    source: str = ""
    host: str = ""
    format: str | None = None
    clock_skew: float = 0.0
    # When its file had last been written as we first saw it, which ranks tasks that `began` together.
    file_time: float = 0.0
    # When a line of its own, or of a sub-agent, last arrived or was dated, whichever is later.
    active_at: float = 0.0
    # The time, in the log, of the latest record of any of its sub-agents.
    family_last_at: float = 0.0
    # Its own, without its sub-agents'.
    totals: Totals = field(default_factory=Totals)
    open_calls: dict[str, OpenCall] = field(default_factory=dict)
    # Known only where agents are spans.
    open_subagents: int = 0
    turn_at: float = 0.0
    # The call whose prompt matches its own, for want of `spawned_by`.
    prompted_by: str | None = None
    # The size of its latest prompt.
    context: int | None = None
    context_at: float = 0.0
    vm: dict[str, int | bool | None] | None = None
    running: dict[str, Usage] = field(default_factory=dict)
    # The meaning of the status line that was last emitted.
    said: str | None = None

    @property
    def key(self) -> int:
        return key_of(self.id)

    @property
    def parent_id(self) -> str | None:
        parent = self.parent or self.likely_parent
        return None if parent == self.id else parent

    @property
    def label(self) -> str:
        return self.title or self.name or self.id

    @property
    def seen(self) -> bool:
        """False for a task that others mention but that has no log of its own here."""
        return self.last_at is not None


def prompt_size(span: Span) -> int | None:
    """How much of its agent's context a call shows to be in use. Sums and side calls show nothing."""
    if span.usage is None or span.summed or span.compaction or span.aside:
        return None
    return span.context or span.usage.prompt


class Tasks:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.shelf = Shelf(
            database,
            "tasks",
            Task,
            {
                "parent": lambda task: key_of(task.parent_id) if task.parent_id else 0,
                "first_at": lambda task: task.first_at,
                "active_at": lambda task: task.active_at if task.seen else None,
            },
            MAX_HELD,
        )
        database.execute("CREATE TABLE dispatches (span PRIMARY KEY, task, prompt, at, label, paths)")
        database.execute("CREATE INDEX dispatch_prompts ON dispatches (prompt)")
        database.execute("CREATE TABLE prompted (task PRIMARY KEY, parent, prompt, at)")
        database.execute("CREATE INDEX prompted_prompts ON prompted (prompt)")

    def get(self, key: int) -> Task | None:
        return self.shelf.get(key)

    def named(self, identity: str | None) -> Task | None:
        task = self.shelf.get(key_of(identity)) if identity else None
        return task if task and task.id else None

    def edit(self, identity: str) -> Task:
        """The task, made if need be, and marked as changed."""
        key = key_of(identity)
        task = self.shelf.get(key) or Task(identity)
        task.id = identity
        self.shelf.put(key, task)
        return task

    def credit(self, key: int, difference: Totals) -> None:
        """The task may be known by its key alone so far: a side file can be read before the log itself."""
        task = self.shelf.get(key) or Task("")
        task.totals += difference
        self.shelf.put(key, task)

    def ancestors(self, task: Task) -> Iterator[Task]:
        """Nearest first. Logs can describe a ring of parents; it is cut where it closes."""
        passed = {task.id}
        while (parent := self.named(task.parent_id)) and parent.id not in passed and len(passed) < MAX_DEPTH:
            passed.add(parent.id)
            yield (task := parent)

    def root_of(self, task: Task) -> Task:
        """The topmost ancestor that has a log here."""
        return [task, *(above for above in self.ancestors(task) if above.seen)][-1]

    def family(self, key: int) -> list[int]:
        """The keys of a task and all its descendants."""
        query = (
            "WITH RECURSIVE family(key) AS (SELECT ? UNION SELECT tasks.key FROM tasks, family"
            " WHERE tasks.parent = family.key) SELECT key FROM family"
        )
        return [member for (member,) in self.shelf.query(query, key)]

    def in_dispatch_order(self) -> Iterator[Task]:
        return self.shelf.select("WHERE first_at IS NOT NULL ORDER BY first_at, key")

    def latest(self, limit: int, since: float = 0) -> Iterator[Task]:
        return self.shelf.select("WHERE active_at >= ? ORDER BY active_at DESC LIMIT ?", since, limit)

    def count(self) -> int:
        return int(next(self.shelf.query("SELECT count(active_at) FROM tasks"))[0])

    def outranks(self, key: int, other_key: int) -> bool:
        """Whether the first task is the original and the other a resumed, forked or copied one."""
        task, other = self.get(key), self.get(other_key)
        if task is None or other is None:
            return task is not None
        return (task.began or 0, task.file_time, task.id) < (other.began or 0, other.file_time, other.id)

    def apply(self, update: TaskUpdate, origin: Origin, log_format: str | None, now: float) -> Task:
        task = self.edit(update.id)
        for name in _REPLACED:
            if (value := getattr(update, name)) is not None:
                setattr(task, name, value)
        task.name, task.project = task.name or update.name, task.project or update.project
        if update.began is not None:
            task.began = min(update.began, task.began or update.began)
        if update.state and (update.state_at or 0) >= (task.state_at or 0):
            task.become(update.state, update.state_at, update.detail, bool(update.guess))
            task.exited = update.exited
        if update.asked_at is not None and (update.last_at or 0) >= (task.last_at or 0):
            task.asked_at = update.asked_at
        if update.presence and (task.presence is None or (update.presence.at or 0) >= (task.presence.at or 0)):
            task.presence = update.presence
        if update.last_at is not None:
            if not task.seen:
                task.source, task.host, task.format = origin.label, origin.host, log_format
                task.file_time = origin.modified
            task.saw(update.first_at)
            task.saw(update.last_at)
            task.clock_skew = origin.clock_skew
            self._stir(task, max(update.last_at - origin.clock_skew, now if origin.live else 0))
        return task

    def _stir(self, task: Task, at: float) -> None:
        task.active_at = max(task.active_at, at)
        if task.parent_id:
            self.edit(task.parent_id)
            for above in self.ancestors(task):
                self.edit(above.id).active_at = max(above.active_at, at)
                above.family_last_at = max(above.family_last_at, task.last_at or 0)

    def follow_span(self, task: Task, span: Span) -> None:
        """Keeps the task's open calls, context size and latest turn up to date with a merged span."""
        if span.kind == "turn":
            task.turn_at = max(task.turn_at, span.start or 0)
        elif span.kind in ("tool", "model"):
            if span.end is not None or span.status:
                task.open_calls.pop(span.id, None)
            elif span.start is not None:
                call = OpenCall(span.id, span.kind, span.name or "", span.summary or "", span.start, span.gate)
                task.open_calls[span.id] = call
                if len(task.open_calls) > MAX_OPEN_CALLS:
                    del task.open_calls[next(iter(task.open_calls))]
        if span.usage and (size := prompt_size(span)) and (span.at or 0) >= task.context_at:
            task.context, task.context_at = size, span.at or 0
            task.model = span.model or task.model
        if span.vm and span.kind == "agent":
            task.vm = span.vm

    def pair_by_prompt(self, dispatches: list[Dispatch], children: list[Task]) -> list[Task]:
        """Gives sub-agents their calls where only the prompt links them; equal prompts pair up in order."""
        prompted = [child for child in children if child.parent_id and child.prompt_key]
        rows = [
            (call.span, call.task, call.prompt_key, call.at, call.label, "\n".join(call.paths or ()))
            for call in dispatches
        ]
        self._database.executemany("INSERT OR IGNORE INTO dispatches VALUES (?, ?, ?, ?, ?, ?)", rows)
        known = [(child.id, child.parent_id, child.prompt_key, child.first_at) for child in prompted]
        self._database.executemany("INSERT OR IGNORE INTO prompted VALUES (?, ?, ?, ?)", known)
        paired = []
        for pair in {row[1:3] for row in (*rows, *known)}:
            calls = self._database.execute(
                "SELECT span, label, paths FROM dispatches WHERE task = ? AND prompt = ? ORDER BY at, rowid",
                pair,
            ).fetchall()
            found = self._database.execute(
                "SELECT task FROM prompted WHERE parent = ? AND prompt = ? ORDER BY at, task", pair
            )
            for (span, label, paths), (identity,) in zip(calls, found.fetchall(), strict=False):
                child = self.edit(identity)
                child.prompted_by, child.title = span, child.title or label
                child.paths = tuple(paths.split("\n")) if paths else child.paths
                paired.append(child)
        return paired
