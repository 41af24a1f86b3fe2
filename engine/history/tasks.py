"""A scope's tasks: each made from what all its logs say of it, and tied to its parent."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import inf

import msgspec

from agenteye.engine.bounded import Recent
from agenteye.engine.history.database import IN_LIST, listed
from agenteye.engine.history.logs import Logs
from agenteye.engine.history.merging import Rank, TaskPart, merged_task
from agenteye.engine.history.projects import Projects
from agenteye.engine.history.rows import TASK_MORE, pack
from agenteye.engine.history.scope import Due, Scope
from agenteye.engine.history.task import Task
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import TaskUpdate, key_of

MAX_HELD = 1000
MAX_HEARD = 20_000
# How far up a task's activity is passed. Its run is found at any depth.
MAX_DEPTH = 100
_MAX_ROOTS, _MAX_NEAR = 50_000, 250
# Clocks differ a little. A time that is further ahead is wrong.
FUTURE_SECONDS = 60
_PAGE, _MANY_LOGS = 200, 50
_decode = msgspec.msgpack.Decoder(Task).decode
_PARTS = (
    "SELECT part.id, project, first_at, last_at, more, part.format, host, path,"
    " EXISTS (SELECT 1 FROM supersedes WHERE log = part.log), log, part.mark"
    " FROM own_task_facts part CROSS JOIN logs ON logs.id = log WHERE task = ?"
)


class Tasks:
    """Only those used lately are in memory. Whoever changes one must `put` it."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._database = scope, scope.database
        self._held: Recent[int, Task] = Recent(MAX_HELD)
        self._changed: dict[int, Task] = {}
        self._ranks: Recent[int, Rank] = Recent(MAX_HELD)
        # The root that each task last had, from which the next search goes on.
        self._roots: Recent[int, int] = Recent(_MAX_ROOTS)
        # When a line of a task, or of one below it, last arrived while we watched.
        self.heard: Recent[int, float] = Recent(MAX_HEARD)
        # By id: conversations that a client has open and has not logged yet. Only `named` and `latest` give them.
        self.unlogged: dict[str, Task] = {}
        # Those that are in so many logs that it takes long to put them together.
        self.scattered: Recent[int, None] = Recent(MAX_HELD)
        # How far each host's clock is ahead of ours.
        self.skews: dict[str, float] = {}
        # Gives a task's totals, if there is a --since or an --until.
        self.windowed: Callable[[int], Totals] | None = None
        self.projects = Projects(self._database)
        self._database.before_commit.append(self._save)

    def get(self, key: int) -> Task | None:
        task = self._changed.get(key) or self._held.get(key)
        return task or next(self._select("key = ?", key), None)

    def named(self, identity: str | None) -> Task | None:
        if not identity:
            return None
        task = self.get(key_of(identity))
        return task if task and task.seen else self.unlogged.get(identity, task)

    def is_logged(self, task: Task) -> bool:
        return task.seen and task is not self.unlogged.get(task.id)

    def just_opened(self) -> list[Task]:
        return [task for task in self.unlogged.values() if self.named(task.id) is task]

    def put(self, task: Task) -> Task:
        if task is self.unlogged.get(task.id):
            return task
        key = task.key
        if len(self._changed) >= MAX_HELD:
            self._save()
        self._changed[key] = self._held.put(key, task)
        return task

    def remove(self, key: int) -> None:
        self._held.pop(key, None)
        self._changed.pop(key, None)
        if key in self._roots:
            self._roots.clear()
        self._database.run("DELETE FROM tasks WHERE scope = ? AND key = ?", self._scope.id, key)

    def forget_held(self) -> None:
        for held in (self._held, self._changed, self._ranks, self._roots):
            held.clear()
        self.projects.forget_held()

    def ancestors(self, task: Task) -> Iterator[Task]:
        """Nearest first. Logs can describe a ring of parents; it is cut where it closes."""
        passed = {task.id}
        while (parent := self.named(task.parent_id)) and parent.id not in passed and len(passed) < MAX_DEPTH:
            passed.add(parent.id)
            yield (task := parent)

    def root_of(self, task: Task) -> Task:
        """The topmost ancestor that has a log here. Of a ring of parents, the one with the least id."""
        if not task.parent_id:
            return task
        passed: dict[int, Task] = {}
        above: Task | None = task
        while above and (key := above.key) not in passed:
            passed[key], known = above, self._roots.get(key, key)
            above = self.named(above.parent_id) if known == key else self.get(known)
        chain = list(passed.values())
        ring = [each for each in chain[list(passed).index(above.key) :] if each.seen] if above else []
        root = min(ring, key=lambda each: each.id) if ring else next((each for each in chain[::-1] if each.seen), task)
        for key, each in passed.items():
            self._roots.put(key, root.key)
            if each is root:
                break
        return root

    def project_of(self, task: Task) -> str | None:
        """A sub-agent with no project of its own works in its parent's."""
        if task.project or not task.parent_id:
            return task.project
        return next((above.project for above in self.ancestors(task) if above.project), self.root_of(task).project)

    def repository_of(self, task: Task) -> str | None:
        """Its project as the ledger has it: the same for all worktrees and subfolders."""
        return self.projects.of(self.project_of(task))

    def near_family(self, task: Task) -> list[int]:
        """For work that is done for every task: all of a run, but of a sub-agent only its nearest descendants."""
        return self.family(task.key, _MAX_NEAR if task.parent_id else -1)

    def family(self, key: int, limit: int = -1) -> list[int]:
        """The keys of a task and all its descendants, nearest first."""
        self._save()
        query = (
            "WITH RECURSIVE family(key) AS (SELECT ? UNION SELECT tasks.key FROM family CROSS JOIN tasks"
            " WHERE scope = ? AND parent = family.key AND parent LIMIT ?) SELECT key FROM family"
        )
        return self._database.column(query, key, self._scope.id, limit)

    def in_dispatch_order(self) -> Iterator[Task]:
        at, key = -inf, 0
        while page := list(self._select("(first_at, key) > (?, ?) ORDER BY first_at, key LIMIT ?", at, key, _PAGE)):
            at, key = page[-1].first_at or 0.0, page[-1].key
            yield from page

    def latest(self, limit: int, since: float = 0) -> Iterator[Task]:
        yield from self.just_opened()
        yield from self._in_pages("active_at >= ? ORDER BY active_at DESC, key LIMIT ?", since, limit)

    def in_flux(self, limit: int, since: float) -> Iterator[Task]:
        """The latest of those whose status can change with nothing but time."""
        return self._in_pages(
            "(unfinished OR active_at >= ?) AND active_at >= 0 ORDER BY active_at DESC LIMIT ?", since, limit
        )

    def count(self) -> int:
        self._save()
        logged = self._database.value("SELECT count(active_at) FROM tasks WHERE scope = ?", self._scope.id)
        return int(logged) + len(self.just_opened())

    def dated_ahead(self, limit: int) -> list[Task]:
        """Those that have a record whose time has yet to come."""
        query = "SELECT DISTINCT task FROM own_task_facts WHERE last_at > ? LIMIT ?"
        keys = self._database.column(query, time.time() + FUTURE_SECONDS + min([0, *self.skews.values()]), limit)
        return [task for key in keys if (task := self.get(key)) and task.dated_ahead]

    def unreconciled(self) -> list[int]:
        """Those that have changed since this was last asked."""
        self._save()
        theirs = "tasks INDEXED BY unreconciled_tasks {} WHERE scope = ? AND NOT reconciled"
        keys = self._database.column(f"SELECT key FROM {theirs.format('')}", self._scope.id)
        if keys:
            self._database.run(f"UPDATE {theirs.format('SET reconciled = 1')}", self._scope.id)
        return keys

    def rank(self, key: int) -> Rank:
        """From the facts, since the task itself may not be up to date yet.

        A copy goes on beyond its original, or beyond the closing total that the original wrote before it was resumed.
        """
        rank = self._ranks.get(key)
        if rank is None:
            task = self._from_facts(key)[0] or TaskUpdate("", began=inf)
            began = getattr(task, "forked_at", None) or task.began or 0
            closed = self._database.value("SELECT min(at) FROM own_bills WHERE task = ?", key) or inf
            rank = self._ranks.put(key, (began, min(closed, task.last_at or 0), task.last_at or 0, task.id))
        return rank

    def id_of(self, key: int) -> str:
        task = self._changed.get(key) or self._held.get(key)
        return task.id if task else self.rank(key)[-1]

    def unrank(self, keys: Iterable[int] | None = None) -> None:
        for key in list(self._ranks) if keys is None else keys:
            self._ranks.pop(key, None)

    def assemble(self, key: int, task: Task | None) -> Task | None:
        """Brings up to date what its logs say of it directly. None if they no longer speak of it."""
        update, own, mark = self._from_facts(key)
        if update is None:
            return None
        old = (task or self.get(key)) if key in self._roots else None
        parent, task = old and old.parent_id, task or Task(update.id)
        for name in TaskUpdate.__struct_fields__:
            setattr(task, name, getattr(update, name))
        if task.project_from and (told := self._from_facts(key_of(task.project_from))[0]) and told.project:
            task.project, task.checkout = told.project, told.checkout
        self.projects.learn(task)
        if old and (not task.seen or parent not in (None, task.parent_id)):
            self._roots.clear()
        task.model, task.mark = task.context_model or task.model, mark
        task.title, task.paths = task.title or task.prompted_as[0], task.prompted_as[1] or task.paths
        if own:
            task.host, task.format, task.source = (
                own.host,
                own.format,
                f"{own.host}:{own.path}" if own.host else own.path,
            )
        task.clock_skew, task.dated_ahead = self.skews.get(task.host, 0.0), 0.0
        if own and (task.last_at or 0) > time.time() + task.clock_skew + FUTURE_SECONDS:
            self._date_back(task, own.log)
        return task

    def _date_back(self, task: Task, log: int) -> None:
        """No record is later than its file's last write. Else the task would seem active until its time had come."""
        now = time.time() + task.clock_skew
        written_at = min(Logs(self._database).written_at(log) or now, now)
        task.dated_ahead = (task.last_at or 0) - written_at
        if (task.first_at or 0) > now:  # its writer's clock is wrong, and not just one line
            task.clock_skew += task.dated_ahead
        else:
            task.last_at = max(written_at, task.first_at or 0)
            task.state_at = task.state_at and min(task.state_at, task.last_at)

    def gather_family(self, task: Task) -> None:
        self._save()
        query = "SELECT max(last_at), total(open_agents) FROM tasks WHERE scope = ? AND parent = ? AND parent"
        ((last_at, open_agents),) = self._database.rows(query, self._scope.id, task.key)
        task.family_last_at, task.open_subagents = last_at or 0.0, int(open_agents)

    def stir(self, task: Task, heard_at: float | None = None) -> list[Task]:
        """Puts a task, and passes its activity on to those above it. Returns the ones that this changes."""
        if task.parent_id and self.named(task.parent_id) is None:
            self.put(Task(task.parent_id))
        latest, stirred = max(task.last_at or 0, task.family_last_at), []
        for each in (task, *self.ancestors(task)) if task.parent_id else (task,):
            if each is not task and each.family_last_at >= latest and heard_at is None:
                break
            each.family_last_at = each.family_last_at if each is task else max(each.family_last_at, latest)
            heard = self.heard.put(each.key, heard_at) if heard_at else self.heard.get(each.key, 0.0)
            dated = max(each.last_at or 0, each.family_last_at) - task.clock_skew
            each.active_at = max(dated if dated < time.time() + FUTURE_SECONDS else heard or time.time(), heard)
            stirred.append(self.put(each))
        return stirred

    def pair_by_prompt(self, parent: int, prompts: Iterable[int] | None = None) -> list[Task]:
        """Gives sub-agents their calls where only the prompt links them; equal prompts pair up in order."""
        self._save()
        children = "scope = ? AND parent = ? AND parent AND prompt"
        if prompts is None:
            prompts = self._database.column(
                f"SELECT DISTINCT prompt FROM tasks WHERE {children}", self._scope.id, parent
            )
        paired = []
        for prompt in prompts:
            calls = self._database.rows(
                "SELECT span, label, paths FROM own_dispatches WHERE task = ? AND prompt = ? GROUP BY span"
                " ORDER BY min(at), span",
                *(parent, prompt),
            )
            found = list(self._select("parent = ? AND parent AND prompt = ? ORDER BY +first_at, key", parent, prompt))
            for child, (span, label, paths) in zip(found, calls + [(None, None, None)] * len(found), strict=False):
                if child.prompted_by != span:
                    if child.prompted_by:  # its conflicts rest on another call's claims
                        self._scope.mark_stale([child.key], Due.KIN)
                    child.prompted_by, child.prompted_as = span, (label, tuple(paths.split("\n")) if paths else None)
                    paired.append(self.put(self.assemble(child.key, child) or child))
        return paired

    def _from_facts(self, key: int) -> tuple[TaskUpdate | None, TaskPart | None, int]:
        rows = self._database.rows(_PARTS, key)
        if not rows:
            return None, None, 0
        if len(rows) > _MANY_LOGS:
            self.scattered.put(key, None)
        identity, parts = max(row[0] for row in rows), list[TaskPart]()
        for _, project, first_at, last_at, more, *about, _ in rows:
            if more or last_at is not None or project or not parts:
                update = TaskUpdate(identity, project=project, first_at=first_at, last_at=last_at)
                parts.append(TaskPart(self._database.decoded(partial(TASK_MORE.fill, update), more), *about))
        # The ledger may know a task by its key alone.
        return (*merged_task(parts), max(row[-1] for row in rows)) if key_of(identity) == key else (None, None, 0)

    def _in_pages(self, condition: str, *values: object) -> Iterator[Task]:
        self._save()
        query = f"SELECT key FROM tasks WHERE scope = ? AND {condition}"
        for page in self._database.pages(_PAGE, query, self._scope.id, *values):
            if missing := [key for key in page if key not in self._held]:
                list(self._select(f"key {IN_LIST}", listed(missing)))
            yield from filter(None, map(self.get, page))

    def _select(self, condition: str, *values: object) -> Iterator[Task]:
        if not condition.startswith("key "):
            self._save()
        query = f"SELECT key, item FROM tasks WHERE scope = ? AND {condition}"
        for key, item in self._database.rows(query, self._scope.id, *values):
            task = self._changed.get(key) or self._held.get(key)
            if task is None:
                task = self._database.decoded(_decode, item)
                task.totals = self.windowed(key) if self.windowed else task.all_totals
            yield self._held.put(key, task)

    def _save(self) -> None:
        if self._changed:
            with self._database.changing():
                changed, self._changed = self._changed, {}
                self._database.insert("REPLACE INTO tasks", [self._row(*item) for item in changed.items()])

    def _row(self, key: int, task: Task) -> tuple[object, ...]:
        parent = key_of(task.parent_id) if task.parent_id else 0
        times = (task.first_at, max(task.last_at or 0, task.family_last_at), task.active_at if task.seen else None)
        return (
            self._scope.id,
            key,
            parent,
            task.prompt_key or 0,
            *times,
            int(task.unfinished),
            task.open_agents,
            0,
            pack(task),
        )
