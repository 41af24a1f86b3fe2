"""Follows all the logs of one source, fairly. It does no waiting of its own except in `wait`."""

import time
from collections.abc import Collection, Generator, Iterator
from typing import TYPE_CHECKING

from agenteye.engine.bounded import Recent
from agenteye.engine.ingest.backlog import SETTLED_SECONDS, CacheLimits, read_backlog
from agenteye.engine.ingest.catalog import Catalog
from agenteye.engine.ingest.delivery import Delivery, Origin
from agenteye.engine.ingest.log import Log, LogFile, Reading
from agenteye.engine.model import Batch, Presence, TaskUpdate
from agenteye.engine.redact import Redactor
from agenteye.engine.sources.source import FileInfo, Source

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
# The pause between scans, as a multiple of a scan's cost: when file events have been reliable, and when not.
_SCAN_THRIFT = {True: 400, False: 120}
_MIN_SCAN_SECONDS = 1.0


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
        self._scanned_at = self._scan_cost = self._polled_at = 0.0
        self._scan_wanted, self._events_reliable = True, True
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
        return all(
            file.offset == file.info.size and file.info.modified < settled and not _failed(file) for file in files
        )

    def wait(self) -> None:
        """Returns as soon as there may be something for `poll` to do."""
        busy = self._behind or self._backlog
        self._reported |= self.source.wait(0 if busy else self.source.poll_seconds)

    def poll(self, last: bool = False) -> Iterator[Delivery]:
        """One round: look for changes, read a chunk of each log that is behind, then a little history.

        A `last` round does not wait to see whether a last line goes on.
        If the source raises `SourceDown`, nothing is lost: the next call carries on.
        """
        self.source.check()
        yield from self._look(last)
        for log in list(self._behind):
            yield from self._advance(log)
        now = time.monotonic()
        for log in list(self._unsettled):
            follower, fed_at = self._followers.get(log, (None, 0.0))
            if log not in self._behind and (now - fed_at > _QUIET_SECONDS or last):
                self._unsettled.discard(log)
                for batch in follower.settle() if follower and log.files else ():
                    yield self._deliver(log, batch, log.files[-1].backlog < log.files[-1].offset)
        yield from self._read_history()
        if self.loading and not self._backlog and self._began_at is not None:
            self.loading = any(file.offset < file.backlog for log in self._behind for file in log.files)

    @property
    def caught_up(self) -> bool:
        return not (self.loading or self._behind or self._unsettled)

    def close(self) -> None:
        if self._history:
            self._history.close()

    def _in_range(self, log: Log) -> bool:
        if self.source.host and self._since is not None and log.modified - self.source.clock_skew < self._since:
            for file in log.files:
                file.skipped, file.offset = "older than --since", file.info.size
            return False
        return True

    def _look(self, last: bool) -> Iterator[Delivery]:
        now = time.monotonic()
        paths, self._reported = self._reported, set()
        if now - self._polled_at >= self.source.poll_seconds or last:
            self._polled_at = now
            paths |= self._hot_paths(now)
        pause = max(self._scan_cost * _SCAN_THRIFT[self._events_reliable], _MIN_SCAN_SECONDS)
        if paths and not self._scan_wanted:
            self._scan_wanted = True  # stays so if the source goes down meanwhile
            infos = self.source.stat(paths)
            vanished = (paths & self.catalog.by_path.keys()) - {info.path for info in infos}
            known = [info for info in infos if self.catalog.is_known(info)]
            self._scan_wanted = bool(vanished) or len(known) < len(infos)
            yield from self._take_in(self.catalog.update(known))
        if (last and self._scan_cost < 0.05) or now - self._scanned_at > (
            self._scan_cost * 5 if self._scan_wanted else pause
        ):
            yield from self._scan()

    def _hot_paths(self, now: float) -> set[str]:
        while self._followers and now - next(iter(self._followers.values()))[1] > HOT_SECONDS:
            self._followers.popitem(last=False)
        return {file.info.path for log in list(self._followers)[-MAX_POLLED:] for file in log.files[-2:]}

    def _scan(self) -> Iterator[Delivery]:
        started = time.thread_time() if self.source.on_disk else time.monotonic()
        listing = self.source.scan()
        first, self._began_at = self._began_at is None, self._began_at or time.time()
        changed, gone = self.catalog.replace_all(listing)
        self._scan_cost = (time.thread_time() if self.source.on_disk else time.monotonic()) - started
        if not (first or self._scan_wanted) and any(file.info.changed < time.time() - 1 for file, _ in changed):
            self._events_reliable = False
        self._scanned_at, self._scan_wanted = time.monotonic(), False
        for file in gone:
            if file.vouches_for:
                yield self._presence(file, Presence("gone", time.time() + self.source.clock_skew))
        if first and not self.source.transient:
            self._plan_backlog()
            for file, _ in changed:
                yield from self._marker(file)
        else:
            yield from self._take_in(changed)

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

    def _take_in(self, changed: Collection[tuple[LogFile, FileInfo | None]]) -> Iterator[Delivery]:
        for file, before in changed:
            log = self.catalog.log_of(file)
            if log is None:
                yield from self._marker(file) if before is None else ()
                continue
            info, followed = file.info, self._followers.get(log)
            if before is None:
                moved_in = info.modified - self.source.clock_skew < (self._began_at or 0) - 2
                file.backlog = info.size if moved_in and not self.source.transient else 0
            elif (info.size, info.modified) == (before.size, before.modified) and not _failed(file):
                continue
            elif info.size <= before.size or (followed and followed[0].rewritten) or _failed(file):
                file.start_over()
            self._backlog.pop(log, None)
            self._behind[log] = None

    def _advance(self, log: Log) -> Iterator[Delivery]:
        from agenteye.engine.ingest.follower import LIVE_CHUNK_BYTES, Follower

        followed = self._followers.get(log)
        if followed is None and len(self._followers) == MAX_FOLLOWED and next(iter(self._followers)) in self._behind:
            return  # its turn comes when another log has caught up
        follower = followed[0] if followed else Follower(log, self.source, self._reading, LIVE_CHUNK_BYTES)
        self._followers.put(log, (follower, time.monotonic()))
        if file := follower.next_file():
            for batch in follower.step():
                yield self._deliver(log, batch, live=file.offset > file.backlog)
            self._unsettled.add(log)
        if follower.lost:
            follower.lost, self._scan_wanted = False, True
        elif follower.next_file() is None:
            del self._behind[log]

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


def _failed(file: LogFile) -> bool:
    return (file.skipped or "").startswith("unreadable")
