"""An engine together with its sources. Every command is one of these, read once or watched."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Self

from agenteye.engine.config import Config, cache_folder
from agenteye.engine.ingest.backlog import CacheLimits
from agenteye.engine.ingest.delivery import Delivery
from agenteye.engine.ingest.log import Reading
from agenteye.engine.ingest.tailer import Tailer
from agenteye.engine.ledger.ledger import ALWAYS, Window
from agenteye.engine.model import Depth
from agenteye.engine.pipeline import Engine
from agenteye.engine.redact import Redactor
from agenteye.engine.sources.source import Source, SourceDown

if TYPE_CHECKING:
    from agenteye.engine.alerts.watchdog import Watchdog
    from agenteye.engine.ingest.payloads import Payloads
    from agenteye.engine.library import Library

MAX_FAILURE_CHARS = 1000


def cache_limits(config: Config) -> CacheLimits | None:
    folder = os.path.join(cache_folder(), "batches")
    return CacheLimits(folder, config.cache.max_mb * 1e6) if config.cache.enabled else None


class Session:
    def __init__(
        self,
        sources: list[Source],
        config: Config,
        depth: Depth = "spans",
        window: Window = ALWAYS,
        ignored: frozenset[str] = frozenset(),
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`ignored` holds the identities of files that are our own output."""
        self.config = config
        self.redactor = Redactor(config.redact)
        self.engine = Engine(config, depth, window, clock)
        reading = Reading(depth, config.redact)
        self.tailers = [
            Tailer(source, reading, cache_limits(config), window.since or None, ignored) for source in sources
        ]
        # Sources that could not be read to their end, a line each.
        self.failures: list[str] = []
        self._failed: set[Tailer] = set()
        self._watchdog: Watchdog | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def watchdog(self) -> "Watchdog":
        """The alert rules. They see only what is read after this is first used."""
        if self._watchdog is None:
            from agenteye.engine.alerts.watchdog import Watchdog

            self._watchdog = Watchdog(self.engine)
        return self._watchdog

    @property
    def payloads(self) -> "Payloads":
        from agenteye.engine.ingest.payloads import Payloads

        return Payloads(self.tailers, self.redactor)

    @functools.cached_property
    def library(self) -> "Library":
        from agenteye.engine.library import Library

        return Library(self.tailers, self.redactor)

    def open(self) -> None:
        """Opens each source while the terminal can still prompt. A host that is down does not stop the rest."""
        for tailer in self.tailers:
            tailer.source.connect()
        for tailer in self.tailers:
            try:
                tailer.source.open()
            except SourceDown as error:
                self._fail(tailer, error)
        self._require_a_source()

    def _fail(self, tailer: Tailer, error: SourceDown) -> None:
        self._failed.add(tailer)
        self.note_failure(str(error))

    def note_failure(self, trouble: str) -> None:
        if (line := self.redactor.line(trouble, MAX_FAILURE_CHARS)) not in self.failures:
            self.failures.append(line)

    def _require_a_source(self) -> None:
        """With nothing read, totals of zero would mislead."""
        if self._failed and len(self._failed) == len(self.tailers) and not self.engine.batches:
            raise SourceDown("; ".join(self.failures))

    def read_once(self) -> Self:
        """Reads every source to its end. One that fails is noted in `failures`, and the rest are still read."""
        self.engine.favour_throughput()
        for tailer in self.tailers:
            for delivery in self._guarded(tailer):
                self.engine.ingest(delivery)
        self._require_a_source()
        self.engine.tick()
        return self

    def _guarded(self, tailer: Tailer) -> Iterator[Delivery]:
        try:
            yield from tailer.read_once()
        except SourceDown as error:
            self._fail(tailer, error)
        if tailer.source.faults:
            self.note_failure("; ".join(tailer.source.faults))

    def close(self) -> None:
        for tailer in self.tailers:
            with contextlib.closing(tailer.source):
                tailer.close()
        self.engine.database.close()
