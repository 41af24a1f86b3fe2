"""Between one source's logs and the history: says what has to be read, and stores what was."""

import time
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property

from agenteye.engine.history.database import Database
from agenteye.engine.history.facts import Facts, tasks_in
from agenteye.engine.history.logs import Cursor, Logs, StoredLog, name_of
from agenteye.engine.history.rows import pack
from agenteye.engine.history.scope import Scope
from agenteye.engine.ingest.bookmark import Bookmark, has_only_grown, is_unchanged, mark_of, recall, still_holds
from agenteye.engine.ingest.checkpoints import program_stamp
from agenteye.engine.ingest.delivery import Delivery, Origin, Roster, Stored
from agenteye.engine.ingest.log import Log, LogFile, Reading
from agenteye.engine.model import Batch, Depth, key_of
from agenteye.engine.readers import reading_version
from agenteye.engine.redact import Redactor
from agenteye.engine.repositories import repository_on_disk
from agenteye.engine.sources.source import Source
from agenteye.engine.sources.tree import below

# A file this fresh could change again within one tick of the file system's clock.
SETTLED_SECONDS = 2
# Up to this much that is new gets its spans stored even if only counts are asked for, and frequent checkpoints.
_SMALL_BYTES = 32 << 20
# Under a screen, more than this is read twice: for its counts, which is quick, and then for its spans.
_COUNTS_FIRST_BYTES = 64 << 20
_SPACING_BYTES = {True: 128 << 10, False: 2 << 20}
# A log that is being followed would reach the next checkpoint every few seconds.
_LIVE_THRIFT = 4
_ROWS_AT_ONCE = 500


def _is_whole(log: Log, cursor: Cursor) -> bool:
    """Whether the files were read to their end, and have not changed since."""
    return cursor.complete and is_unchanged(log, cursor.files)


class Keeper:
    def __init__(self, scope: Scope, source: Source, reading: Reading, kept: bool = False) -> None:
        """With `kept`, deleted logs count wherever they were, and not only in the clients' default folders."""
        self.source, self.reading = source, reading
        self.redactor = Redactor(reading.redact)
        self._scope, self._kept = scope, kept
        self._database: Database = scope.database
        self._logs, self._facts = Logs(self._database), Facts(self._database)
        self._stamp = cache(self._stamp_for)
        # The rows of databases that are known to hold nothing which the database has lost.
        self._intact: set[int] = set()

    def plan(
        self, logs: Collection[Log], following: bool = False, counts_first: bool = False, private: bool = False
    ) -> dict[Log, Bookmark]:
        """Each log gets a row to go on with, or a new one. One that is `following` is never just `current`."""
        source, durable = self.source, self._database.path is not None
        names = {log: name_of(source.host, log.path) for log in logs}
        known = {} if source.transient else self._logs.named(names.values())
        rows = {log: known.get(name, []) for log, name in names.items()}
        undetailed = sum(log.size for log, found in rows.items() if not (found and found[0].detailed))
        detailed = self.reading.depth != "ledger" and not (counts_first and undetailed > _COUNTS_FIRST_BYTES)
        following |= self.reading.depth == "text"
        planned: dict[Log, Bookmark] = {}
        fresh: list[tuple[Log, StoredLog | None, bool]] = []
        promoted: list[int] = []
        for log, found in rows.items():
            row = found[0] if found else None
            alone = self._reads_alone(log, private)
            current = None if following or alone else self._current(log, found, detailed)
            holds = bool(row and not log.is_database and (current or self._still_holds(log, row.cursor)))
            if current or (row and not alone and self._can_go_on(log, row, detailed, holds)):
                row = current or found[0]
                planned[log] = self._resumed(log, row, current is not None)
                promoted += [row.id] if not row.lasting and self._is_lasting(log.path) else []
            else:
                fresh.append((log, row, holds))
        self._logs.make_lasting(promoted)
        small = sum(log.size for log, _, _ in fresh) <= _SMALL_BYTES
        for start in range(0, len(fresh), _ROWS_AT_ONCE):
            planned |= self._begin(fresh[start : start + _ROWS_AT_ONCE], detailed, durable and small, private)
        spacing = _SPACING_BYTES[small] * (_LIVE_THRIFT if following else 1)
        settled = time.time() + source.clock_skew - SETTLED_SECONDS
        for log, bookmark in planned.items():
            bookmark.reached = bookmark.mark
            bookmark.checked = log.is_database and self._is_checked(log, bookmark.row)
            if not bookmark.current:
                bookmark.unsettled = log.modified >= settled
                bookmark.spacing = spacing if durable and bookmark.depth != "text" else 0
        return {log: planned[log] for log in logs}

    def roster(self, bookmarks: Collection[Bookmark]) -> Roster:
        source = self.source
        marks = {bookmark.row: bookmark.mark for bookmark in bookmarks}
        repeated = [bookmark.follows for bookmark in bookmarks if bookmark.repeats_it]
        if kept := list(map(self.redactor.block, self._keeping_roots())):  # paths are stored cleaned
            marks |= self._logs.marks_under(source.host, below(kept), [*marks, *repeated])
        return Roster(source.host, marks, source.clock_skew)

    def store(self, log: Log, bookmark: Bookmark, batch: Batch | None, cursor: Cursor, live: bool) -> Delivery | None:
        """With no batch, the log has been read to its end. None if the bookmark is lost."""
        file = next((file for file in log.files if batch and file.key == batch.file), log.files[-1])
        origin, tombstones = self.origin(file, live), self._facts.tombstones
        for task in batch.tasks if batch and not self.source.host else ():
            checkout = task.project and repository_on_disk(task.project)
            task.checkout = self.redactor.line(checkout, 1000) if checkout else None
        with self._database.changing():
            records, after, shared = self._logs.position(bookmark.row) or (None, 0, False)
            # What follows a guess, such as where a line ends, cannot be mixed with another process's reading.
            fits = shared and (cursor.exact or cursor.records >= (records or 0))
            # No two processes see a database alike, so each step has to begin where the stored one ended.
            fits = fits and (after == bookmark.reached or not log.is_database)
            if records is None or not (bookmark.private or fits):
                bookmark.lost = True
                return None
            bookmark.private |= not cursor.exact
            mark = after
            if batch:
                file.note(batch)
                if tombstones:
                    tombstones.sift(batch, tasks_in(batch))
                if tombstones and batch.tasks:
                    self._logs.restore_path(bookmark.row, self.redactor.block(log.path))
                if cursor.records > records or (cursor.records == records and not batch.records):
                    mark = self._facts.add(bookmark.row, origin.label, batch, bookmark.depth != "ledger")
                    bookmark.reached = mark
            if cursor.records >= records:
                log_format = next((each.format for each in reversed(cursor.files) if each.format), None)
                stamp = self._stamp(log_format, log.trust)
                cursor.state = None if tombstones else cursor.state
                self._logs.advance(
                    bookmark.row, cursor, log_format, stamp, mark, program_stamp() if cursor.state else ""
                )
        if batch is None:
            return self.finish(log, bookmark, live)
        stored = Stored(bookmark.row, after if mark > after else -1, mark)
        return Delivery(batch, origin, stored if mark > after or live else None)

    def finish(self, log: Log, bookmark: Bookmark, live: bool) -> Delivery:
        bookmark.finished = True
        _, mark, _ = self._logs.position(bookmark.row) or (0, bookmark.mark, False)
        replaces = bookmark.follows > 0
        stored = Stored(bookmark.row, -1, mark, replaces or mark != bookmark.mark, replaces)
        return Delivery(None, self.origin(log.files[-1], live), stored)

    def new_redactor(self) -> Redactor:
        """Each reader has its own, which counts what it masks."""
        return Redactor(self.reading.redact)

    def origin(self, file: LogFile, live: bool) -> Origin:
        label, host = self.redactor.line(self.source.label(file.info.path), 1000), self.source.host
        return Origin(label, host and self.redactor.line(host), file.info.modified, self.source.clock_skew, live)

    @cached_property
    def _is_lasting(self) -> Callable[[str], bool]:
        return below(self.source.default_folders())

    def _still_holds(self, log: Log, cursor: Cursor) -> bool:
        return _is_whole(log, cursor) or still_holds(log, cursor.files, self.source)

    def _keeping_roots(self) -> list[str]:
        """Where what was deleted still counts."""
        return [root.path for root in self.source.roots if root.optional or self._kept]

    def _reads_alone(self, log: Log, private: bool) -> bool:
        """Sinks need all of a database's text, and its rows cannot be counted off as a file's records can."""
        return self.reading.depth == "text" if log.is_database else private

    def _is_checked(self, log: Log, row: int) -> bool:
        """Of a database. What is deleted while it is watched goes on counting, as in a file that is truncated."""
        return row in self._intact or log.files[-1].offset > 0

    def _stands(self, log: Log, row: StoredLog, audit: bool) -> bool:
        """Whether a database's row holds nothing that must not count."""
        from agenteye.engine.ingest.database_progress import Progress, is_intact

        file, progress = log.files[-1], Progress.at(row.cursor)
        if [mark.inode for mark in row.cursor.files] != [file.inode] or (progress is None and row.mark):
            return False
        if progress is None or self._is_checked(log, row.id) or below(self._keeping_roots())(log.path):
            return True
        if progress.diverged or (audit and not is_intact(progress, self.source, file.info)):
            return False
        self._intact.add(row.id)
        return True

    def _stamp_for(self, log_format: str | None, trust: str) -> int:
        return key_of(f"{reading_version(log_format, trust)}:{self.redactor.stamp}")

    def _is_usable(self, log: Log, row: StoredLog, detailed: bool) -> bool:
        return row.detailed >= detailed and row.reading == self._stamp(row.format, log.trust)

    def _current(self, log: Log, rows: Iterable[StoredLog], detailed: bool) -> StoredLog | None:
        for row in rows:
            fits = _is_whole(log, row.cursor) and self._is_usable(log, row, detailed)
            if fits and (not log.is_database or self._stands(log, row, audit=False)):
                return row
        return None

    def _can_go_on(self, log: Log, row: StoredLog, detailed: bool, holds: bool) -> bool:
        cursor = row.cursor
        if not (cursor.exact and self._is_usable(log, row, detailed)):
            return False
        if log.is_database:
            return self._stands(log, row, audit=not _is_whole(log, cursor))
        return holds and cursor.file_time in (0, log.files[-1].info.modified) and has_only_grown(log, cursor.files)

    def _resumed(self, log: Log, row: StoredLog, current: bool) -> Bookmark:
        recall(log, row.cursor.files)
        depth = self._depth(row.detailed)
        if not current and depth != "text" and row.cursor.records:
            row.cursor.state = self._logs.checkpoint(row.id, program_stamp())
        return Bookmark(row.id, row.mark, depth, row.cursor, current, row.follows, bool(row.repeats_it))

    def _depth(self, detailed: bool) -> Depth:
        return "text" if self.reading.depth == "text" else "spans" if detailed else "ledger"

    def _begin(
        self, fresh: list[tuple[Log, StoredLog | None, bool]], detailed: bool, generous: bool, private: bool
    ) -> dict[Log, Bookmark]:
        source, begun = self.source, {}
        with self._database.changing():
            known = {} if source.transient else self._logs.named(name_of(source.host, log.path) for log, _, _ in fresh)
            for log, seen, holds in fresh:
                name, alone = name_of(source.host, log.path), self._reads_alone(log, private)
                last = known[name][0] if name in known else None
                if last and last.id != (seen and seen.id):  # another process has just begun one
                    holds = is_unchanged(log, last.cursor.files) and not log.is_database
                    if not alone and self._can_go_on(log, last, detailed, holds):
                        begun[log] = self._resumed(log, last, current=False)
                        continue
                depth = self._depth(detailed or generous or bool(last and last.detailed))
                bookmark = begun[log] = Bookmark(depth=depth, private=alone or source.transient)
                bookmark.follows, bookmark.repeats_it = (last.id, holds) if last else (0, False)
                bookmark.row = self._logs.add(
                    name,
                    source.host,
                    self.redactor.block(log.path),
                    detailed=int(depth != "ledger"),
                    reading=self._stamp(None, log.trust),
                    redaction=self.redactor.stamp,
                    lasting=int(self._is_lasting(log.path) or bool(last and last.lasting)),
                    transient=self._scope.id if source.transient else 0,
                    follows=bookmark.follows,
                    repeats_it=int(bookmark.repeats_it),
                    exact=int(not bookmark.private),
                    files=pack([mark_of(file) for file in log.files]),
                )
                self._intact.update([bookmark.row] * log.is_database)
        self._database.commit(if_due=True)
        return begun
