"""Two agents at work at the same time on the same paths: by their write claims, or by what they edit."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, product, starmap
from math import inf
from typing import Any, NamedTuple

from agenteye.engine.alerts.alert import Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.globs import overlap, stems
from agenteye.engine.derivation import Record
from agenteye.engine.history.database import listed
from agenteye.engine.history.scope import Due
from agenteye.engine.history.task import Task
from agenteye.engine.history.tasks import MAX_DEPTH
from agenteye.engine.model import Span, key_of
from agenteye.engine.pipeline import Engine

CLAIMS, EDITS = 0.8, 0.7
# A claim is held against so many of those before it and after it on related paths; and a task's latest claims are used.
MAX_CLAIMS = 200
# A crowd on one path would make an alert for every pair: an agent is paired with so many before it, and after it.
MAX_RIVALS = 5
# How many clashes of two tasks are looked at.
MAX_CLASHES = 1000
_MAX_STEM = 16
_ROWS_AT_ONCE = 1000


class _Claim(NamedTuple):
    task: int
    span: str  # "" if the task itself holds it
    start: float
    # No earlier than its end.
    until: float
    folder: str
    globs: str

    @property
    def anchored(self) -> tuple[str, ...]:
        return _anchored(self.folder, self.globs)

    def places(self, sought: bool) -> set[int]:
        """Where it is filed, or else where any claim that it may overlap is: at a stem, or above one."""
        found: set[str] = set()
        for stem in {stem[:_MAX_STEM] for glob in self.anchored for stem in stems(glob)}:
            above = (f"{'at' if sought else 'above'} {stem[:length]}" for length in range(len(stem)))
            found.update(above, [f"at {stem}"], [f"above {stem}"] * sought)
        return set(map(key_of, found))


_COLUMNS = ", ".join(_Claim._fields)


class _Clash(NamedTuple):
    at: float
    severity: float
    what: str
    # The one that began, first.
    sides: list[tuple[str, Evidence]]


@lru_cache(1024)
def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path)) + "/" * path.endswith("/")


@lru_cache(4096)
def _anchored(folder: str, globs: str) -> tuple[str, ...]:
    return tuple(_joined(folder, glob) for glob in globs.split("\n"))


class Conflicts:
    """A pair's alert is always worked out whole, so it does not matter which of the two was read first."""

    def __init__(self, engine: Engine, book: AlertBook) -> None:
        self.engine, self._book, self._database, self._scope = engine, book, engine.database, engine.scope
        # Tasks that have claimed or edited since the last tick, each with the earliest time and whether live.
        self._news: dict[int, tuple[float, bool]] = {}

    def noting_anew(self, key: int, task: Task, records: Iterable[Record]) -> Iterator[Record]:
        for table in ("claims", "writes"):
            self._database.run(f"DELETE FROM {table} WHERE scope = ? AND task = ?", self._scope.id, key)
        return self.noting(task, records, None)

    def noting(self, task: Task, records: Iterable[Record], live: bool | None) -> Iterator[Record]:
        """Passes a task's records on, and keeps its claims and edits. `live` is None in a review."""
        scope, key = self._scope.id, task.key
        until = inf if task.state in ("working", "blocked") else task.last_at
        claims = self._rows(task, "", task.first_at or 0, until, task.paths) if task.paths and task.seen else []
        writes: list[tuple[int, int, int, float, int]] = []
        for record in records:
            yield record
            if isinstance(record, Span):
                if record.paths and record.start and record.kind != "agent" and not record.batched:
                    claims += self._rows(task, record.id, record.start, record.end, record.paths)
                if record.writes and record.end and not record.failed and record.kind in ("tool", "model"):
                    writes += [
                        (scope, key, place, record.end, key_of(record.id)) for place in self._places(record, task)
                    ]
                if len(claims) + len(writes) > _ROWS_AT_ONCE:
                    self._keep(key, claims, writes, live)
        self._keep(key, claims, writes, live)

    def _rows(self, task: Task, span: str, start: float, end: float | None, paths: Iterable[str]) -> list[Any]:
        claim = _Claim(task.key, span, start, end or inf, self._folder(task), "\n".join(paths))
        return [(self._scope.id, *claim[:2], place, *claim[2:]) for place in claim.places(sought=False)]

    def _keep(self, key: int, claims: list[Any], writes: list[Any], live: bool | None) -> None:
        before = self._database.connection.total_changes
        changed = "(until, folder, globs) {} (excluded.until, excluded.folder, excluded.globs)"
        self._database.insert(
            "INSERT INTO claims",
            claims,
            f"ON CONFLICT DO UPDATE SET {changed.format('=')} WHERE {changed.format('!=')}",
        )
        self._database.insert("INSERT OR IGNORE INTO writes", writes)
        if live is not None and self._database.connection.total_changes > before:
            since, was_live = self._news.get(key, (inf, False))
            times = (*(row[4] for row in claims), *(row[3] for row in writes))
            self._news[key] = (min(since, *times), live or was_live)
        claims.clear()
        writes.clear()

    def review(self, key: int, task: Task, watched: bool) -> None:
        with self._book.replacing(key, watched, conflicts=True):
            for rival in self._rivals(task, 0) if task.key == key else ():
                self._judge(task, rival, live=False)
        if task.family_last_at and self._scope.stale_among([key]).get(key) == Due.FACTS:
            # Their paths are anchored in its folder, and their open work lasts as long as it does.
            writers = (
                "SELECT task FROM claims WHERE scope = ?1 AND task = value"
                " UNION ALL SELECT task FROM writes WHERE scope = ?1 AND task = value"
            )
            below = self.engine.tasks.near_family(task)[1:]
            query = f"SELECT value FROM json_each(?2) WHERE EXISTS ({writers})"
            found = self._database.column(query, self._scope.id, listed(below))
            if not task.parent_id:  # one that has a parent may also be the link that makes kin of two rivals
                tasks = filter(None, map(self.engine.tasks.get, found))
                found = [each.key for each in tasks if each.unfinished or not each.project]
            self._scope.mark_stale(found, Due.KIN)

    def judge_news(self) -> None:
        """On the tick, not on arrival: the end of one agent may be in a file that is read a moment later."""
        news, self._news = self._news, {}
        for key, (since, live) in news.items():
            if task := self.engine.tasks.get(key):
                for rival in self._rivals(task, since):
                    self._judge(task, rival, live)

    def _rivals(self, task: Task, since: float) -> list[Task]:
        keys = self._fellow_editors(task, since)
        claims = self._claims(task)
        family = self.engine.tasks.near_family(task) if claims and task.family_last_at else ()
        kin = {*family, *(each.key for each in self.engine.tasks.ancestors(task))} if claims else set()
        for claim in claims:
            for later in (False, True) if claim.start >= since else ():
                keys.update(islice(self._fellow_claimants(claim, later, kin), MAX_RIVALS))
        return [rival for key in sorted(keys) if (rival := self.engine.tasks.get(key)) and rival.host == task.host]

    def _fellow_editors(self, task: Task, since: float) -> set[int]:
        nearest = (
            "SELECT DISTINCT value FROM writes own CROSS JOIN json_each((SELECT json_group_array(task) FROM ("
            " SELECT DISTINCT task FROM writes INDEXED BY write_places WHERE scope = ?1 AND place = own.place"
            " AND (at, task) {0} (own.at, ?2) AND own.at {1} ?4 {0}= at AND task != ?2 ORDER BY at {2}, task {2}"
            " LIMIT ?5))) WHERE own.scope = ?1 AND own.task = ?2 AND own.at >= ?3"
        )
        query = f"{nearest.format('<', '-', 'DESC')} UNION {nearest.format('>', '+', '')}"
        reach = self.engine.config.alerts.edit_window_seconds
        return set(self._database.column(query, self._scope.id, task.key, since, reach, MAX_RIVALS))

    def _fellow_claimants(self, claim: _Claim, later: bool, kin: set[int]) -> Iterator[int]:
        """The tasks that claim an overlapping path at the same time, from before it or after it, nearest first."""
        side = (
            "> (?3, ?4) AND start < ?5 ORDER BY start, task" if later else "< (?3, ?4) ORDER BY start DESC, task DESC"
        )
        query = (
            f"SELECT {_COLUMNS} FROM (SELECT task, span, place FROM claims INDEXED BY claim_places WHERE scope = ?1"
            f" AND place = ?2 AND (start, task) {side} LIMIT ?6) CROSS JOIN claims USING (task, span, place)"
            " WHERE scope = ?1 AND until > ?3 AND task != ?4"
        )
        values = (claim.start, claim.task, claim.until, MAX_CLAIMS)
        rows = {
            row for at in claim.places(sought=True) for row in self._database.rows(query, self._scope.id, at, *values)
        }
        mine, found = claim.anchored, set[int]()
        for key, _, _, _, folder, globs in sorted(rows, key=lambda row: (row[2], row[0]), reverse=not later):
            if not (key in kin or key in found) and any(starmap(overlap, product(mine, _anchored(folder, globs)))):
                found.add(key)
                yield key

    def _judge(self, task: Task, other: Task, live: bool) -> None:
        """One alert for each pair of tasks. It counts the paths on which they clash."""
        clashes = sorted(
            [*self._overlapping_claims(task, other), *self._close_edits(task, other)], key=lambda clash: clash[:3]
        )
        if not clashes:
            return
        first, second = sorted((task.id, other.id))
        alert = self._book.begin("conflict", second, first, clashes[0].at)
        before, alert.evidence = alert.evidence, []
        alert.first_at = alert.last_at = clashes[0].at
        for clash in clashes:
            for label, item in clash.sides:
                if (named := Evidence(item.at, f"{label} {item.text}", item.span)) not in alert.evidence:
                    alert.add(named)
        worst = max(clashes, key=lambda clash: clash.severity)
        alert.rival, alert.count, alert.severity = first, len({clash.what for clash in clashes}), worst.severity
        alert.message = f"{worst.sides[0][0]} and {worst.sides[1][0]} {worst.what}"
        if alert.evidence != before:
            self._book.publish(alert, live, lingers=True)

    def _claims(self, task: Task) -> list[_Claim]:
        query = f"SELECT {_COLUMNS} FROM claims WHERE scope = ? AND task = ? GROUP BY span ORDER BY +start DESC LIMIT ?"
        return [_Claim(*row) for row in self._database.rows(query, self._scope.id, task.key, MAX_CLAIMS)]

    def _overlapping_claims(self, task: Task, other: Task) -> Iterator[_Clash]:
        mine = self._claims(task)
        theirs = self._claims(other) if mine else []
        if not theirs or self._is_above(task, other) or self._is_above(other, task):
            return
        held = [
            [(claim, each, self._busy_until(each, claim.span)) for claim in claims]
            for each, claims in ((task, mine), (other, theirs))
        ]
        for pair in product(*held):
            sides = sorted(pair, key=lambda side: (side[0].start, side[1].id))
            if sides[1][0].start < min(until for _, _, until in sides):
                globs = (zip(claim.globs.split("\n"), claim.anchored, strict=True) for claim, _, _ in sides)
                if met := next(((a[0], b[0]) for a, b in product(*globs) if overlap(a[1], b[1])), None):
                    evidence = [
                        (each.label, Evidence(claim.start, f"claims {glob}", claim.span or None))
                        for (claim, each, _), glob in zip(sides, met, strict=True)
                    ]
                    yield _Clash(sides[1][0].start, CLAIMS, f"claim overlapping paths: {met[0]} and {met[1]}", evidence)

    def _close_edits(self, task: Task, other: Task) -> Iterator[_Clash]:
        """Each edit is held against the other task's last one before it."""
        query = (
            "SELECT place, at, span, (SELECT span FROM writes WHERE scope = ?1 AND task = ?3 AND place = later.place"
            " AND at BETWEEN later.at - ?4 AND later.at ORDER BY at DESC LIMIT 1) AS earlier FROM writes later"
            " WHERE scope = ?1 AND task = ?2 AND earlier ORDER BY +at DESC LIMIT ?5"
        )
        reach = self.engine.config.alerts.edit_window_seconds
        for first, second in ((task, other), (other, task)):
            found = self._database.rows(query, self._scope.id, second.key, first.key, reach, MAX_CLASHES)
            spans = self.engine.spans.get_many({key for row in found for key in row[2:]}) if found else {}
            for place, at, later_key, earlier_key in found:
                earlier, later = spans.get(earlier_key), spans.get(later_key)
                if not (earlier and later) or (earlier.end == at and first.id > second.id):
                    continue
                parent = self.engine.spans.get(earlier.parent) if earlier.parent else None
                until = self._busy_until(first, parent.id if parent and parent.kind == "turn" else "")
                handed_over = self._is_above(first, second) and (earlier.end or 0) <= (second.first_at or 0)
                if at < until and not handed_over and (path := self._places(earlier, first).get(place)):
                    sides = [
                        (each.label, Evidence(span.end, f"edited {path}", span.id))
                        for each, span in ((first, earlier), (second, later))
                    ]
                    yield _Clash(at, EDITS, f"both edit {path}", sides)

    def _places(self, span: Span, task: Task) -> dict[int, str]:
        """The files that a call wrote. With no known folder, a relative path is one file only within a run."""
        paths = (_joined(self._folder(task), path) for path in span.writes or ())
        run = self.engine.tasks.root_of(task).id
        return {key_of(f"{task.host}:{'' if posixpath.isabs(path) else run}:{path}"): path for path in paths}

    def _folder(self, task: Task) -> str:
        return task.folder or self.engine.tasks.project_of(task) or ""

    def _busy_until(self, task: Task, span: str) -> float:
        """When the span, or else the task, stopped working. Open work lasts as long as its run does."""
        held = self.engine.spans.get(span) if span else None
        if held and held.end is not None:
            return held.end
        if task.state not in ("working", "blocked"):
            return task.last_at or 0
        root = self.engine.tasks.root_of(task)
        return (
            (root.last_at or 0)
            if root.exited
            else max(root.last_at or 0, root.family_last_at) + self.engine.config.timing.run_over_minutes * 60
        )

    def _is_above(self, one: Task, other: Task) -> bool:
        """Of two in one chain that are further apart than is searched, the earlier is taken to be above."""
        tasks = self.engine.tasks
        if other.parent_id in (None, one.parent_id) or tasks.root_of(one).id != tasks.root_of(other).id:
            return False
        above = [each.id for each in tasks.ancestors(other)]
        return one.id in above or (len(above) == MAX_DEPTH - 1 and (one.first_at or 0) <= (other.first_at or 0))
