"""Two agents at work at the same time on the same paths: by their write claims, or by what they edit."""

import posixpath
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from agenteye.engine.alerts.alert import AlertBook, Evidence
from agenteye.engine.alerts.globs import overlap
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.changes import ChangeSet
from agenteye.engine.model import Span, key_of
from agenteye.engine.pipeline import Engine
from agenteye.engine.state.database import insert_rows
from agenteye.engine.state.tasks import Task

CLAIMS, EDITS = 0.8, 0.7
# How many of the nearest claims, and edits of the same file, a new one is held against on each side.
MAX_RIVALS, MAX_RIVAL_EDITS = 200, 4


class _Claim(NamedTuple):
    task: str
    span: str  # "" if the task itself holds it
    start: float
    globs: str


class _Edit(NamedTuple):
    path: str
    task: str
    span: str
    parent: str
    at: float


@lru_cache(1024)
def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path)) + "/" * path.endswith("/")


class ConflictRule(Rule):
    """It judges on the tick, not on arrival: the end of one agent may be in a file that is read a moment later."""

    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._database = engine.database
        self._database.execute("CREATE TABLE claims (task, span, start, globs, live, UNIQUE (task, span))")
        self._database.execute("CREATE INDEX claim_starts ON claims (start)")
        self._database.execute("CREATE TABLE edits (place, path, task, span, parent, at, live)")
        self._database.execute("CREATE INDEX edit_places ON edits (place, at)")
        self._database.execute("CREATE TABLE clashes (alert, what, PRIMARY KEY (alert, what)) WITHOUT ROWID")
        self._judged = {"claims": 0, "edits": 0}
        self._pending = False

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        live = int(news.origin.live)
        claims = [
            (task.id, "", task.first_at, "\n".join(task.paths), live) for task in news.tasks if task.paths and task.seen
        ]
        for _, span in news.spans:
            if span.paths and span.start and span.kind != "agent" and not span.batched:
                claims.append((span.task, span.id, span.start, "\n".join(span.paths), live))
        edits = []
        for span in finished:
            if span.writes and not span.failed and (task := self.engine.tasks.named(span.task)):
                for path in span.writes:
                    path = self._anchored(path, task)
                    # Without a known folder, a relative path means the same file only within one run.
                    scope = "" if posixpath.isabs(path) else self.engine.tasks.root_of(task).id
                    place = key_of(f"{task.host}:{scope}:{path}")
                    edits.append((place, path, task.id, span.id, span.parent or "", span.end, live))
        if claims or edits:
            self._pending = True
            insert_rows(self._database, "INSERT OR IGNORE INTO claims", claims)
            insert_rows(self._database, "INSERT INTO edits", edits)

    def on_tick(self, now: float) -> None:
        if not self._pending or self.engine.loading:
            return
        self._pending = False
        for *claim, live in self._database.execute("SELECT * FROM claims WHERE rowid > ?", [self._judged["claims"]]):
            self._judge_claim(_Claim(*claim), bool(live))
            self._let_go()
        contested = (
            "SELECT * FROM edits edit WHERE rowid > ?1 AND EXISTS (SELECT 1 FROM edits WHERE place = edit.place"
            " AND at BETWEEN edit.at - ?2 AND edit.at + ?2 AND task != edit.task)"
        )
        reach = self.settings.edit_window_seconds
        for place, *fields, live in self._database.execute(contested, [self._judged["edits"], reach]):
            edit = _Edit(*fields)
            for rival in self._edits_around(place, edit):
                first, second = sorted((edit, rival), key=lambda each: (each.at, each.task))
                self._judge_edits(first, second, bool(live))
            self._let_go()
        for table in self._judged:
            self._judged[table] = self._database.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] or 0

    def _let_go(self) -> None:
        """One tick may judge a whole history, which must not all be drawn into memory."""
        self.engine.tasks.shelf.trim()
        self.book.shelf.trim()

    def _edits_around(self, place: int, edit: _Edit) -> list[_Edit]:
        query = "SELECT path, task, span, parent, at FROM edits WHERE place = ? AND at BETWEEN ? AND ? AND task != ?"
        reach = self.settings.edit_window_seconds
        return [
            _Edit(*row)
            for since, until, order in ((edit.at - reach, edit.at, "DESC"), (edit.at, edit.at + reach, ""))
            for row in self._database.execute(
                f"{query} ORDER BY at {order} LIMIT ?", [place, since, until, edit.task, MAX_RIVAL_EDITS]
            )
        ]

    def _anchored(self, path: str, task: Task) -> str:
        """A sub-agent with no folder of its own works in its parent's."""
        folder = task.project or next((each.project for each in self.engine.tasks.ancestors(task) if each.project), "")
        return _joined(folder or "", path)

    def _busy_until(self, task: Task, span: str) -> float:
        """When the span, or else the task, stopped working. Open work lasts as long as its run does."""
        held = self.engine.spans.get(span) if span else None
        if held and held.end is not None:
            return held.end
        if task.state not in ("working", "blocked"):
            return task.last_at or 0
        root = self.engine.tasks.root_of(task)
        return (root.last_at or 0) if root.exited else root.active_at + self.engine.config.timing.run_over_minutes * 60

    def _is_above(self, one: Task, other: Task) -> bool:
        return any(above.id == one.id for above in self.engine.tasks.ancestors(other))

    def _judge_claim(self, claim: _Claim, live: bool) -> None:
        task = self.engine.tasks.named(claim.task)
        if task is None:
            return
        end = self._busy_until(task, claim.span)
        query = "SELECT task, span, start, globs FROM claims WHERE start {} AND task != ? ORDER BY start {} LIMIT ?"
        earlier = self._database.execute(query.format("<= ?", "DESC"), [claim.start, task.id, MAX_RIVALS])
        later = self._database.execute(query.format("BETWEEN ? AND ?", ""), [claim.start, end, task.id, MAX_RIVALS])
        for rival in map(_Claim._make, sorted({*earlier, *later})):
            other = self.engine.tasks.named(rival.task)
            if other is None or other.host != task.host:
                continue
            since, until = max(claim.start, rival.start), min(end, self._busy_until(other, rival.span))
            if since < until and not (self._is_above(task, other) or self._is_above(other, task)):
                sides = sorted([(claim, task), (rival, other)], key=lambda side: (side[0].start, side[0].task))
                self._compare(sides, since, live)

    def _compare(self, sides: list[tuple[_Claim, Task]], since: float, live: bool) -> None:
        globs = ([(glob, self._anchored(glob, task)) for glob in claim.globs.split("\n")] for claim, task in sides)
        for (one, one_anchored), (other, other_anchored) in product(*globs):
            if overlap(one_anchored, other_anchored):
                evidence = [
                    (claim.task, Evidence(claim.start, f"claims {glob}", claim.span or None))
                    for (claim, _), glob in zip(sides, (one, other), strict=True)
                ]
                self._raise(evidence, since, CLAIMS, f"claim overlapping paths: {one} and {other}", live)
                return

    def _judge_edits(self, first: _Edit, second: _Edit, live: bool) -> None:
        task, other = self.engine.tasks.named(first.task), self.engine.tasks.named(second.task)
        if task is None or other is None:
            return
        parent = self.engine.spans.get(first.parent) if first.parent else None
        until = self._busy_until(task, first.parent if parent and parent.kind == "turn" else "")
        handed_over = self._is_above(task, other) and first.at <= (other.first_at or 0)
        if second.at < until and not handed_over:
            evidence = [(edit.task, Evidence(edit.at, f"edited {edit.path}", edit.span)) for edit in (first, second)]
            self._raise(evidence, second.at, EDITS, f"both edit {first.path}", live)

    def _raise(self, sides: list[tuple[str, Evidence]], at: float, severity: float, what: str, live: bool) -> None:
        """One alert for each pair of tasks. It counts the paths on which they clash."""
        first, second = sorted(task for task, _ in sides)
        alert = self.book.begin("conflict", second, first, at)
        named = (Evidence(item.at, f"{self.label(task)} {item.text}", item.span) for task, item in sides)
        fresh = [item for item in named if item not in alert.evidence]
        if not fresh:
            return
        for item in fresh:
            alert.add(item)
        alert.count += self._database.execute("INSERT OR IGNORE INTO clashes VALUES (?, ?)", [alert.key, what]).rowcount
        if severity > alert.severity:
            alert.severity, alert.message = severity, f"{self.label(sides[0][0])} and {self.label(sides[1][0])} {what}"
        self.book.publish(alert, live, lingers=True)
