"""Lines that could not be read: all are counted, and the latest can be looked at."""

import sqlite3
from collections import deque

from agenteye.engine.model import Unread

MAX_SHOWN = 1000


class UnreadLines:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.count = 0
        # With the file that each came from.
        self.latest: deque[tuple[str, Unread]] = deque(maxlen=MAX_SHOWN)
        database.execute("CREATE TABLE unread (key INTEGER PRIMARY KEY, file)")

    def record(self, file: str, lines: list[Unread]) -> None:
        for line in lines:
            if self._database.execute("INSERT OR IGNORE INTO unread VALUES (?, ?)", [line.key, file]).rowcount:
                self.count += 1
                if line.text:
                    self.latest.append((file, line))

    def by_file(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT file, count(*) FROM unread GROUP BY file ORDER BY file"))
