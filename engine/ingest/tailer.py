"""Follows all the logs of one source, fairly. It does no waiting of its own except in `wait`."""

import time
from collections.abc import Generator, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from agenteye.engine.bounded import Recent
from agenteye.engine.ingest.backlog import SETTLED_SECONDS, CacheLimits, read_backlog
from agenteye.engine.ingest.catalog import Catalog, Changes
from agenteye.engine.ingest.delivery import Delivery, Origin
from agenteye.engine.ingest.log import Log, LogFile, Reading
from agenteye.engine.ingest.survey import Survey
from agenteye.engine.model import Batch, Presence, TaskUpdate
from agenteye.engine.redact import Redactor
from agenteye.engine.sources.names import rotation_of
from agenteye.engine.sources.source import FileInfo, Source, SourceDown

if TYPE_CHECKING:
    from agenteye.engine.ingest.follower import Follower

# A log written to this recently is polled and keeps its reader. Any other is read from its start if it grows.
HOT_SECONDS = 900
MAX_FOLLOWED = 2000
MAX_POLLED = 100
# At the start, this much of the freshest logs is followed at once; the rest waits in the backlog.
_HOT_START_BYTES = 32 << 20
_QUIET_SECONDS = 0.5
_BACKLOG_SLICE_SECONDS = 0.02
# Each round polls this many of the logs that were written last, and as many of the other hot ones in turn.
_POLLED_EACH_ROUND = 12
# How long a log waits for the truncation that should follow a copy.
_COPY_SECONDS = 1.0
_MAX_RECOVERY_SECONDS = 30


class Tailer:
    def __init__(
        self,
        source: Source,
        reading: Reading,
        cache: CacheLimits | None = None,
        since: float | None = None,
        ignored: frozenset[str] = frozenset(),
    ) -> None:
        """Remote files older than `since` are not fetched. `ignored` holds the identities of our own outputs."""
        self.source = source
        self.catalog = Catalog(source.host, ignored)
        self._reading, self._cache, self._since = reading, cache, since
        self._redactor = Redactor(reading.redact)
        self._followers: Recent[Log, tuple[Follower, float]] = Recent(MAX_FOLLOWED)  # with when last fed
        self._behind: dict[Log, None] = {}
        self._unsettled: set[Log] = set()
        self._backlog: dict[Log, None] = {}
        self._history: Generator[tuple[Log, Batch | None] | None, None, None] | None = None
        self._backlog_bytes = self._backlog_done = 0
        self._began_at: float | None = None
        self._survey = Survey(source, self.catalog)
        self._polled_at, self._poll_turn = 0.0, 0
        # Logs whose files are in flux, and so are not read: until the next scan, and until a time.
        self._unsure: set[Log] = set()
        self._held: dict[Log, float] = {}
        self._interrupted, self._recover_by = False, 0.0
        self._reported: set[str] = set()
        self.loading = True

    @property
    def progress(self) -> float:
        return min(self._backlog_done / (self._backlog_bytes or 1), 0.99) if self.loading else 1.0

    def list_files(self) -> None:
        """The first half of reading once."""
        if self._began_at is None:
            self._began_at = time.time()
            self.catalog.replace_all(self.source.scan())

    def read_once(self) -> Iterator[Delivery]:
        """Everything there is, oldest log first, so that an original comes before its copies."""
        self.list_files()
        for file in self.catalog.by_path.values():
            yield from self._marker(file)
        logs = sorted(filter(self._in_range, self.catalog.logs.values()), key=lambda log: (log.modified, log.path))
        for item in read_backlog(logs, self.source, self._reading, self._cache, lambda _: True, live=False):
            if item and item[1]:
                yield self._deliver(item[0], item[1], live=False)
            elif item:
                item[0].mark_read()
        self.loading = False

    @property
    def repeatable(self) -> bool:
        """Whether reading once was undisturbed, so that the same listing would give the same result."""
        settled = (self._began_at or 0) - SETTLED_SECONDS
        files = (file for log in self.catalog.logs.values() for file in log.files)
        return all(file.offset == file.info.size and file.info.modified < settled and not file.failed for file in files)

    def wait(self) -> None:
        """Returns as soon as there may be something for `poll` to do."""
        busy = self._backlog or any(map(self._is_ready, self._behind))
        timeout = min(self.source.poll_seconds, self._survey.seconds_to_scan())
        if self._unsettled or self._held:
            timeout = min(timeout, _QUIET_SECONDS / 2)
        self._reported |= self.source.wait(0 if busy else timeout)

    def poll(self, last: bool = False) -> Iterator[Delivery]:
        """One round: look for changes, read a chunk of each log that is behind, then a little history.

        A `last` round does not wait to see whether a last line goes on.
        If the source raises `SourceDown`, nothing is lost: the next call carries on.
        """
        try:
            self.source.check()
            yield from self._look(last)
            for log in list(self._behind):
                if self._is_ready(log):
                    yield from self._advance(log)
            yield from self._settle(last)
            yield from self._read_history()
        except SourceDown:
            self._interrupted = self._began_at is not None
            self._survey.forget()
            raise
        if not self._behind:
            self._recover_by = 0.0
        if self.loading and not self._backlog and self._began_at is not None:
            self.loading = any(file.offset < file.backlog for log in self._behind for file in log.files)

    @property
    def recovering(self) -> bool:
        """Whether it is still reading what was written while the source was down."""
        return time.monotonic() < self._recover_by

    @property
    def caught_up(self) -> bool:
        return not (self.loading or self._behind or self._unsettled)

    def close(self) -> None:
        if self._history:
            self._history.close()

    def _in_range(self, log: Log) -> bool:
        # Records are dated by the remote clock, so a file is left out only if it is too old by both clocks.
        latest = log.modified - min(self.source.clock_skew, 0)
        if self.source.host and self._since is not None and latest < self._since:
            for file in log.files:
                file.skipped, file.offset = "older than --since", file.info.size
            return False
        return True

    def _is_ready(self, log: Log) -> bool:
        return log not in self._unsure and log not in self._held

    def _doubt(self, log: Log) -> None:
        self._unsure.add(log)
        self._survey.scan_wanted = True

    def _look(self, last: bool) -> Iterator[Delivery]:
        now = time.monotonic()
        paths, self._reported = self._reported, set()
        if not self._survey.seconds_to_scan() or (last and self._survey.scan_is_quick):
            yield from self._scan()
        else:
            if now - self._polled_at >= self.source.poll_seconds or last:
                self._polled_at = now
                paths |= self._hot_paths(now, MAX_POLLED if last else _POLLED_EACH_ROUND)
            yield from self._take_in(self._survey.look_at(paths)) if paths else ()
        self._held = {log: until for log, until in self._held.items() if until > now}

    def _hot_paths(self, now: float, count: int) -> set[str]:
        while self._followers and now - next(iter(self._followers.values()))[1] > HOT_SECONDS:
            self._followers.popitem(last=False)
        hot = list(islice(reversed(self._followers), MAX_POLLED))
        self._poll_turn = self._poll_turn + count if self._poll_turn + count < len(hot) else count
        polled = hot[:count] + hot[self._poll_turn : self._poll_turn + count]
        return {file.info.path for log in polled for file in log.files[-2:]}

    def _scan(self) -> Iterator[Delivery]:
        started = time.time()
        changes = self._survey.scan()
        first, self._began_at = self._began_at is None, self._began_at or started
        self._unsure.clear()
        if first and not self.source.transient:
            self._plan_backlog()
            for file, _ in changes.changed:
                yield from self._marker(file)
        else:
            yield from self._take_in(changes)
        if self._interrupted:
            self._interrupted, self._recover_by = False, time.monotonic() + _MAX_RECOVERY_SECONDS

    def _plan_backlog(self) -> None:
        fresh, budget = time.time() + self.source.clock_skew - HOT_SECONDS, _HOT_START_BYTES
        for log in sorted(filter(self._in_range, self.catalog.logs.values()), key=lambda log: -log.modified):
            for file in log.files:
                file.backlog = file.info.size
            if log.modified > fresh and log.size <= budget and len(self._behind) < MAX_POLLED:
                self._behind[log], budget = None, budget - log.size
            else:
                self._backlog[log] = None
                self._backlog_bytes += log.size

    def _take_in(self, changes: Changes) -> Iterator[Delivery]:
        new = {file for file, before in changes.changed if before is None}
        compressed = {rotation_of(file.info.path)[0] for file in new if file.info.path.endswith((".gz", ".zst"))}
        for file, log in changes.gone:
            if log and not (file.rewritten or log.path in compressed or self.catalog.has_moved(file)):
                self._note_gap(file, log)
            if successor := self.catalog.by_path.get(file.info.path):
                successor.vouches_for = successor.vouches_for or file.vouches_for
            elif file.vouches_for:
                yield self._presence(file, Presence("gone", time.time() + self.source.clock_skew))
            if log and not log.files:
                for collection in (self._backlog, self._behind, self._followers):
                    collection.pop(log, None)
        rotated: dict[Log, None] = {}
        for file, before in changes.changed:
            log = self.catalog.log_of(file)
            if log is None:
                yield from self._marker(file) if before is None else ()
                continue
            if before is None:
                moved_in = file.info.modified - self.source.clock_skew < (self._began_at or 0) - 2
                file.backlog = file.info.size if moved_in and not self.source.transient else 0
                rotated[log] = None
            elif (file.info.size, file.info.modified) == (before.size, before.modified) and not file.failed:
                continue
            else:
                self._take_change(log, file, before)
            self._backlog.pop(log, None)
            self._behind[log] = None
        for log in rotated:
            self._take_parts(log, new)

    def _note_gap(self, file: LogFile, log: Log) -> None:
        unread = file.info.size - file.offset
        if file.skipped and not file.failed:
            return
        if unread > 0 and (file.format or log.trust == "log" or file.info.path.endswith(".jsonl")):
            self.catalog.note_gap(file.info.path, f"deleted with {unread:,} bytes unread")
        elif self._interrupted and file.info.path == log.path and log in self._followers and file.fruitful:
            self.catalog.note_gap(file.info.path, "deleted during an outage, with whatever was added meanwhile")

    def _take_change(self, log: Log, file: LogFile, before: FileInfo) -> None:
        if file.rewritten or file.failed:
            file.start_over()
        elif file.info.size < before.size:
            file.start_over()
            self._after_truncation(log, file)
        elif file.info.size == before.size:
            self._followers.pop(log, None)  # touched, or written over: it is read again, under the same key
        elif log in self._held and file is not log.files[-1]:
            self._held[log] = time.monotonic() + _COPY_SECONDS

    def _after_truncation(self, log: Log, file: LogFile) -> None:
        """What it held may be in a copy, which has to be read before anything that was written since."""
        self._held.pop(log, None)
        self._doubt(log)
        if file is not log.files[-1]:
            self._followers.pop(log, None)

    def _take_parts(self, log: Log, new: set[LogFile]) -> None:
        """A new part that belongs before a known one means that the log has to be read again, in order."""
        known = [index for index, file in enumerate(log.files) if file not in new]
        if not known or known[-1] == len(known) - 1:
            return
        self._followers.pop(log, None)
        head, after_older = log.files[known[-1]], known[-2] + 1 if len(known) > 1 else 0
        if head.info.path == log.path and after_older < known[-1]:
            log.files[after_older].take_over(head)
            if log.files[known[-1] - 1].info.size <= head.info.size:
                self._held[log] = time.monotonic() + _COPY_SECONDS

    def _advance(self, log: Log) -> Iterator[Delivery]:
        follower = self._follower(log)
        if follower is None:
            return  # its turn comes when another log has caught up
        file = follower.next_file()
        if file and not file.offset and (position := log.files.index(file)) and log.files[position - 1].offset:
            # The end of the part before may have been written after we last looked at it.
            yield from self._take_in(self._survey.look_at([log.files[position - 1].info.path]))
            if self._survey.scan_wanted:
                self._doubt(log)
            if not self._is_ready(log) or log not in self._followers:
                return
            file = follower.next_file()
        if file:
            key = file.key
            for batch in follower.step():
                yield self._deliver(log, batch, live=file.offset > file.backlog)
            file.rewritten = follower.rewritten
            self._unsettled.add(log)
            if file.key != key and not file.rewritten:
                self._after_truncation(log, file)
        if follower.lost:
            follower.lost = False
            self._doubt(log)
        elif follower.next_file() is None:
            self._behind.pop(log, None)

    def _follower(self, log: Log) -> "Follower | None":
        from agenteye.engine.ingest.follower import LIVE_CHUNK_BYTES, Follower

        if followed := self._followers.get(log):
            return self._followers.put(log, (followed[0], time.monotonic()))[0]
        if len(self._followers) == MAX_FOLLOWED and next(iter(self._followers)) in self._behind:
            return None
        for file in log.files:  # it begins at the start, and what it reads a second time is not news
            file.backlog = max(file.backlog, file.offset)
        follower = Follower(log, self.source, self._reading, LIVE_CHUNK_BYTES)
        return self._followers.put(log, (follower, time.monotonic()))[0]

    def _settle(self, last: bool) -> Iterator[Delivery]:
        now = time.monotonic()
        for log in list(self._unsettled):
            follower, fed_at = self._followers.get(log, (None, 0.0))
            if log not in self._behind and (now - fed_at > _QUIET_SECONDS or last):
                self._unsettled.discard(log)
                for batch in follower.settle() if follower and log.files else ():
                    yield self._deliver(log, batch, log.files[-1].backlog < log.files[-1].offset)

    def _read_history(self) -> Iterator[Delivery]:
        if not self._backlog:
            self.close()
            return
        history, self._history = self._history, None  # a generator that has raised is of no more use
        history = history or read_backlog(
            list(self._backlog),
            self.source,
            self._reading,
            self._cache,
            self._backlog.__contains__,
            live=True,
        )
        deadline = time.monotonic() + _BACKLOG_SLICE_SECONDS
        for item in history:
            self._history = history
            if item is None:
                return
            log, batch = item
            if batch and log.files:
                yield self._deliver(log, batch, live=False)
            elif self._backlog.pop(log, False) is None:
                self._backlog_done += log.size
                log.mark_read()
            if time.monotonic() > deadline:
                return
            self._history = None
        # Whatever is left was renamed or replaced under the reader.
        self._behind.update(self._backlog)
        self._backlog.clear()

    def _deliver(self, log: Log, batch: Batch, live: bool) -> Delivery:
        file = next((file for file in log.files if file.key == batch.file), log.files[-1])
        file.note(batch)
        return Delivery(batch, self._origin(file, live))

    def _origin(self, file: LogFile, live: bool) -> Origin:
        label, host = self._redactor.line(self.source.label(file.info.path), 1000), self.source.host
        return Origin(label, host and self._redactor.line(host), file.info.modified, self.source.clock_skew, live)

    def _marker(self, file: LogFile) -> Iterator[Delivery]:
        if file.skipped and file.info.path.endswith(".lock") and self._reading.depth != "ledger":
            from agenteye.engine.readers import all_readers

            for task in filter(None, (reader.marker(file.info.path) for reader in all_readers())):
                file.vouches_for = self._redactor.line(task)
                yield self._presence(file, Presence("open", file.info.modified))

    def _presence(self, file: LogFile, presence: Presence) -> Delivery:
        update = TaskUpdate(file.vouches_for or "", presence=presence)
        return Delivery(Batch(file.key, tasks=[update]), self._origin(file, live=not self.loading))
