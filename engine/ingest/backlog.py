"""Reads the logs that are already there: from the cache, through worker processes, or by itself."""

import contextlib
import os
import time
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from agenteye.engine.ingest.cache import BatchCache
from agenteye.engine.ingest.log import Log, LogFile, Reading
from agenteye.engine.model import Batch
from agenteye.engine.sources.source import Source

# Below this, starting workers takes longer than it saves. Under a screen they also keep the keys quick.
_WORKERS_FROM_BYTES = {False: 60 << 20, True: 8 << 20}
# At depth "spans" the engine has as much to do as all the workers, so it must not wait for a core behind them.
_NICENESS, _LIVE_NICENESS = {"ledger": 0, "spans": 3}, 10
# A file this fresh could change again within one tick of the file system's clock.
SETTLED_SECONDS = 2


class CacheLimits(NamedTuple):
    folder: str
    max_bytes: float


def read_backlog(
    logs: list[Log],
    source: Source,
    reading: Reading,
    limits: CacheLimits | None,
    wanted: Callable[[Log], bool],
    live: bool,
) -> Generator[tuple[Log, Batch | None] | None, None, None]:
    """Yields each log's batches and then (log, None) if it was read to its end as listed.

    When `live`, it yields None rather than wait for a worker. A log that is no longer `wanted` is passed over.
    """
    usable = reading.depth != "text" and not source.transient
    cache = BatchCache(limits.folder, source.host, reading) if limits and usable else None
    missing = [log for log in logs if not (cache and cache.has(log))]
    settled = time.time() + source.clock_skew - SETTLED_SECONDS
    with contextlib.ExitStack() as stack:
        if cache and limits and missing:
            stack.callback(cache.entries.trim, limits.max_bytes)
        shared = [log for log in missing if log.modified < settled] if source.on_disk and usable else []
        workers, handover = None, cache
        if sum(log.size for log in shared) > _WORKERS_FROM_BYTES[live]:
            from agenteye.engine.ingest.workers import Workers, worker_count

            with contextlib.suppress(OSError):
                if worker_count():
                    handover = cache if cache and _writable(cache) else _scratch_cache(stack, reading)
                    niceness = _LIVE_NICENESS if live else _NICENESS[reading.depth]
                    workers = Workers(shared, handover.entries.folder, reading, niceness)
                    stack.callback(workers.close)
        source.read_ahead([file.info for log in missing for file in log.files])
        del missing, shared
        for log in logs:
            while workers and not workers.finished(log, 0.02 if live else None):
                yield None
            if not wanted(log):
                continue
            stored = (handover and handover.load(log)) or (cache and cache.load(log))
            if handover and handover is not cache:
                handover.discard(log)
            if stored:
                yield from ((log, batch) for batch in stored)
                yield log, None
            else:
                yield from _parse(log, source, reading, cache if log.modified < settled else None, live)


def _parse(
    log: Log, source: Source, reading: Reading, cache: BatchCache | None, live: bool
) -> Iterator[tuple[Log, Batch | None]]:
    from agenteye.engine.ingest.follower import BULK_CHUNK_BYTES, LIVE_CHUNK_BYTES, Follower

    # A copy, since the tailer may meanwhile learn that the files have grown and follow them itself.
    as_listed = Log(log.path, log.trust, [LogFile(file.info, file.key) for file in log.files])
    chunk_bytes = LIVE_CHUNK_BYTES if live and source.on_disk else BULK_CHUNK_BYTES
    follower = Follower(as_listed, source, reading, chunk_bytes)
    batches = follower.read_whole()
    yield from ((log, batch) for batch in (cache.store(as_listed, batches, follower.is_sound) if cache else batches))
    if not follower.lost:
        yield log, None


def _writable(cache: BatchCache) -> bool:
    with cache.entries.storing("probe", None, lambda: True):
        pass
    writable = cache.entries.has("probe", None) and os.access(cache.entries.folder, os.W_OK)
    cache.entries.discard("probe")
    return writable


def _scratch_cache(stack: contextlib.ExitStack, reading: Reading) -> BatchCache:
    import tempfile

    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="agenteye-", ignore_cleanup_errors=True))
    return BatchCache(folder, "", reading)
