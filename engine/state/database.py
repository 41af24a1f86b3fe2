"""The private, nameless SQLite file in which everything that grows with the input lives."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import msgspec

_MIN_FREE_BYTES = 256 << 20
# Few sizes, so that each statement is prepared once.
_ROWS_AT_ONCE = (40, 12, 4, 1)
# Membership in a list given as one parameter; see `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def open_database(cache_mb: int) -> sqlite3.Connection:
    """It is never committed: it ends with the process, and its pages reach the disk only when they overflow."""
    database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    database.executescript(
        f"PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA secure_delete=OFF;"
        f" PRAGMA cache_size={-cache_mb * 1024};"
    )
    spare_the_disk(database)
    database.execute("BEGIN")
    return database


def spare_the_disk(database: sqlite3.Connection) -> None:
    """With no room for temporary files, growing in memory is better than losing the ledger."""
    folders = (os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp")
    folder = next((folder for folder in folders if folder and os.access(folder, os.W_OK | os.X_OK)), None)
    if hasattr(os, "statvfs"):
        disk = os.statvfs(folder) if folder else None
        if disk is None or disk.f_bavail * disk.f_frsize < _MIN_FREE_BYTES:
            database.execute("PRAGMA cache_size=-100000000")


def listed(keys: Iterable[int]) -> str:
    return msgspec.json.encode(list(keys)).decode()


def insert_rows(database: sqlite3.Connection, insert: str, rows: Sequence[Sequence[object]]) -> int:
    """`insert` is a statement up to its VALUES. Returns how many rows went in.

    Many rows go in each statement: `executemany` would give up the interpreter, and wait for it, at every row.
    """
    inserted = done = 0
    for size in _ROWS_AT_ONCE:
        while len(rows) - done >= size:
            values = list(chain.from_iterable(rows[done : done + size]))
            inserted += database.execute(_statement(insert, len(rows[0]), size), values).rowcount
            done += size
    return inserted


@cache
def _statement(insert: str, columns: int, rows: int) -> str:
    return f"{insert} VALUES " + ",".join([f"({','.join('?' * columns)})"] * rows)
