"""The text of a session's conversations, read from its logs when it is asked for."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agenteye.engine.history.text import SCHEMA, Texts
from agenteye.engine.ingest.bookmark import Bookmark
from agenteye.engine.ingest.follower import Follower
from agenteye.engine.ingest.tailer import Tailer
from agenteye.engine.model import key_of
from agenteye.engine.parsing.passages import TextCollector
from agenteye.engine.redact import Redactor


class Library:
    def __init__(self, tailers: list[Tailer], redactor: Redactor) -> None:
        self._tailers, self._redactor = tailers, redactor
        database = sqlite3.connect("", check_same_thread=False)
        for statement in SCHEMA:
            database.execute(statement)
        self._texts = Texts(database)
        self._lock = threading.RLock()
        self._sizes: dict[int, int] = {}

    @contextmanager
    def opened(self) -> Iterator[tuple[Texts, list[int]]]:
        with self._lock:
            yield self._texts, list(self._sizes)

    def catch_up(self, tasks: list[int] | None = None, progress: Callable[[float], None] = lambda _: None) -> list[str]:
        for tailer in self._tailers:
            for log in list(tailer.catalog.logs.values()):
                key = key_of(log.path)
                if self._sizes.get(key) != log.size:
                    self._sizes[key] = log.size
                    out = TextCollector(self._redactor)
                    follower = Follower(log.as_listed(), tailer.source, Bookmark(), self._redactor, 1 << 20, out)
                    for batch, _ in follower.read_whole():
                        with self._lock:
                            self._texts.add(key, batch.passages if batch else [])
        return []
