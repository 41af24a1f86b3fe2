"""The contract of a client that keeps its conversations in SQLite, as a table of sessions and one of messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from agenteye.engine.model import key_of
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.repair import mended

T = TypeVar("T")
Row = Sequence[Any]
# The tables that a database has, of those that its reader may read, each with its columns.
Schema = Mapping[str, Collection[str]]
# A value is cut here, and so counts as unread.
MAX_VALUE_CHARS = 32 << 20


def decode_value(decode: Callable[[bytes | str], T], text: str | None) -> T:
    """A column's JSON, which may hold half of a surrogate pair where the client cut a text short."""
    try:
        return decode(text or "")
    except ValueError:
        return decode(mended((text or "").encode()))


class Sent:
    """What has been passed on of one message, which is read again each time that it changes."""

    def __init__(self, before: Collection[int] = (), revised: bool = False) -> None:
        self.keys: set[int] = set()
        # An earlier reading of the message may have given other figures.
        self.revised = revised
        self._before = before

    def is_new(self, *facts: object) -> bool:
        """Whether these facts are news since the message was last read."""
        key = key_of(repr(facts))
        self.keys.add(key)
        return key not in self._before


class DatabaseReader(ABC):
    """Says in SQL what it needs, and translates the rows into calls on a collector. It has no I/O and no state.

    A subclass in `engine/readers/` is found by itself. In its SQL a message is `m`, and a session is `s`.
    """

    name: ClassVar[str]
    # The columns without which the database is of a version that it does not know. No other table can be read.
    needs: ClassVar[Schema]
    # Tables that it uses if they are there.
    optional: ClassVar[tuple[str, ...]] = ()
    session_table: ClassVar[str]
    message_table: ClassVar[str]

    # SQL expressions. When a session was last changed, in the database's own unit;
    session_time: ClassVar[str]
    # a value that differs after any change to a message or its parts;
    stamp: ClassVar[str]
    # and a whole number that is quick to get, and differs after a finished message was changed in a way that matters.
    weight: ClassVar[str]

    def __init__(self, path: str, schema: Schema, out: Collector) -> None:
        self.path, self.schema, self.out = path.replace("\\", "/"), schema, out

    @staticmethod
    @abstractmethod
    def claims(path: str, tables: Collection[str]) -> bool:
        """Whether a database with these tables is its client's, of whatever version. No two may claim the same."""

    @abstractmethod
    def message_columns(self) -> str:
        """What `message` is given, as the list of a SELECT. The first is the id of its session."""

    @abstractmethod
    def sessions_query(self, condition: str) -> str:
        """The rows for `session`: of the sessions that meet the condition, and of any whose figures depend on them."""

    def unknown_query(self) -> str | None:
        """A query that gives a row, with the reason, if calls are kept where this reader does not look."""
        return None

    @abstractmethod
    def message(self, row: Row, sent: Sent) -> bool:
        """Reads a message, or what is new in it. True if it is finished. Raises ValueError if it is damaged."""

    @abstractmethod
    def session(self, row: Row) -> None:
        """Reads a session, again whenever it or one of its messages has changed."""
