"""A connection to the history: its transactions, and its failures in the user's terms."""

import contextlib
import random
import sqlite3
import threading
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import msgspec

from agenteye.engine.errors import HistoryError

T = TypeVar("T")
# Membership in a list given as one parameter; see `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"
# Other processes wait this long at most for a busy one to commit, and give up on one that never does.
_COMMIT_SECONDS, _PATIENCE_SECONDS = 0.5, 30
# A process that is waiting tries again within this time, so a busy one leaves it as much between transactions.
_TURN_SECONDS = 0.005
# Few sizes, so that each statement is prepared once.
_ROWS_AT_ONCE = (32, 8, 3, 1)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_OUR_FAULT = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISUSE, sqlite3.SQLITE_RANGE)


class Database:
    """Threads share it. While `gathering`, changes go into one transaction, which `commit` ends between two steps."""

    def __init__(self, path: str | None) -> None:
        """With no path it is a nameless file that ends with the process."""
        self.path = path
        self.lock = threading.RLock()
        # Called before each commit, to write what is held in memory; and after another process's commit.
        self.before_commit: list[Callable[[], None]] = []
        self.after_rival: list[Callable[[], None]] = []
        # Once set, another process's transaction is not waited for.
        self.hurried = False
        # Otherwise each step is committed at once, so that a command that waits for its user holds up no other.
        self.gathering = path is None
        self._steps = 0
        self._began: float | None = None
        self._version = 0
        # A change has failed, so nothing more is written.
        self.spoilt = False
        try:
            self.connection = sqlite3.connect(
                path or "", isolation_level=None, check_same_thread=False, cached_statements=300
            )
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def rows(self, sql: str, *values: object) -> list[Any]:
        """All at once: a query that is left open would keep this process from writing."""
        with self.lock:
            try:
                return self.connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from None

    def pages(self, size: int, sql: str, *values: object) -> Iterator[list[int]]:
        """The keys that a query gives, held compactly and handed out a few at a time."""
        with self.lock:
            try:
                keys = array("q", chain.from_iterable(self.connection.execute(sql, values)))
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from None
        return (keys[start : start + size].tolist() for start in range(0, len(keys), size))

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        """A statement that changes something."""
        with self.lock:
            if not (self._steps or self.gathering):
                with self.changing():
                    return self.run(sql, *values)
            try:
                if self._began is None:
                    self._begin()
                return self.connection.execute(sql, values)
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from None

    def script(self, sql: str) -> None:
        """For what cannot be done within a transaction."""
        with self.lock:
            try:
                self.connection.executescript(sql)
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from None

    def insert(self, insert: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        """`insert` is a statement up to its VALUES.

        Many rows go in each statement: `executemany` would give up the interpreter, and wait for it, at every row.
        """
        done = 0
        for size in _ROWS_AT_ONCE if rows else ():
            while len(rows) - done >= size:
                self.run(_statement(insert, len(rows[0]), size, on_conflict), *chain(*rows[done : done + size]))
                done += size

    def decoded(self, decode: Callable[[Any], T], stored: bytes | str) -> T:
        try:
            return decode(stored)
        except (ValueError, TypeError) as error:
            raise self.damage(error) from None

    def damage(self, error: Exception) -> HistoryError:
        """For a stored value that makes no sense."""
        self.spoilt = True
        return HistoryError(self.path, str(error), damaged=True)

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """One consistent step. If it fails, nothing since the last commit is kept, and nothing more will be."""
        with self.lock:
            self._steps += 1
            try:
                if self._began is None:
                    self._begin()
                yield
                if self._steps == 1 and not self.gathering:
                    self._end()
            except BaseException as error:
                self.spoilt = True
                with contextlib.suppress(sqlite3.Error):
                    if self.path:
                        self.connection.rollback()
                raise self._failure(error) if isinstance(error, sqlite3.DatabaseError) else error from None
            finally:
                self._steps -= 1

    @contextlib.contextmanager
    def in_bulk(self) -> Iterator[None]:
        """For many steps in a row. Call `commit(if_due=True)` between them."""
        before, self.gathering = self.gathering, True
        try:
            yield
        finally:
            self.gathering = before
            self.commit()

    def commit(self, if_due: bool = False) -> None:
        began = self._began
        if began is None or (if_due and time.monotonic() - began < _COMMIT_SECONDS):
            return
        with self.lock:
            if self._began is not None and not (self.spoilt or self._steps):
                with self.changing():
                    self._end()
                if if_due and self.path:
                    time.sleep(_TURN_SECONDS)  # with the lock, or another of our threads would take the turn

    def notice_rivals(self) -> None:
        version = self.value("PRAGMA data_version")
        if version != self._version:
            self._version = version
            for notice in self.after_rival:
                notice()

    def close(self) -> None:
        with self.lock, contextlib.suppress(sqlite3.Error):
            self.connection.close()

    def _begin(self) -> None:
        if self.spoilt:
            raise HistoryError(self.path, "an earlier change failed")
        if not self.connection.in_transaction:
            self._take_turn()
        self._began = time.monotonic()
        self.notice_rivals()

    def _end(self) -> None:
        if self._began is not None:
            for save in self.before_commit:
                save()
            if self.path:
                self.connection.execute("COMMIT")
            self._began = None

    def _take_turn(self) -> None:
        """SQLite's own waiting backs off so far that a busy writer would starve the others."""
        since, version = time.monotonic(), None
        self.connection.execute("PRAGMA busy_timeout = 0")
        try:
            while True:
                try:
                    self.connection.execute("BEGIN IMMEDIATE")
                    return
                except sqlite3.OperationalError as error:
                    late = time.monotonic() - since > (1 if self.hurried else _PATIENCE_SECONDS)
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or late:
                        raise
                with contextlib.suppress(sqlite3.OperationalError):
                    before, version = version, self.connection.execute("PRAGMA data_version").fetchall()
                    if before != version and not self.hurried:  # the others are taking turns, and ours will come
                        since = time.monotonic()
                time.sleep(random.uniform(_TURN_SECONDS / 8, _TURN_SECONDS / 2))
        finally:
            self.connection.execute("PRAGMA busy_timeout = 5000")

    def _failure(self, error: sqlite3.Error) -> Exception:
        # Text that is no UTF-8 is the one error that comes from Python and not from a mistake of ours.
        undecodable = isinstance(error, sqlite3.OperationalError) and not hasattr(error, "sqlite_errorcode")
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE) & 0xFF
        if code in _OUR_FAULT and not undecodable:
            return error
        self.spoilt = True
        return HistoryError(self.path, str(error), damaged=undecodable or code in _DAMAGED)


def listed(keys: Iterable[int]) -> str:
    return msgspec.json.encode(list(keys)).decode()


@cache
def _statement(insert: str, columns: int, rows: int, on_conflict: str) -> str:
    return f"{insert} VALUES {','.join(['(' + ','.join('?' * columns) + ')'] * rows)} {on_conflict}"
