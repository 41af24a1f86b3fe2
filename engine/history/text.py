"""The kept text of conversations, and its search index. The caller holds the transaction."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator

import msgspec
import zstandard

from agenteye.engine.history.text_index import SEARCHED, indexed, searched_text
from agenteye.engine.model import Passage, Role
from agenteye.engine.redact import Redactor

SCHEMA = (
    # A row is a prompt, a block of a reply, a call's arguments or one edit of `path`. A BLOB `body` is compressed.
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY, log INTEGER NOT NULL, span INTEGER NOT NULL, task INTEGER NOT NULL,
        at REAL NOT NULL, role TEXT NOT NULL, path TEXT NOT NULL, body NOT NULL)""",
    "CREATE INDEX messages_by_log ON messages (log)",
    "CREATE INDEX messages_by_span ON messages (span)",
    "CREATE INDEX messages_by_task ON messages (task, at)",
    "CREATE INDEX messages_by_time ON messages (at)",
    "CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'unicode61 remove_diacritics 2')",
)
COLUMNS = "id, span, task, at, role, path, body"
AMONG = "IN (SELECT value FROM json_each(?))"
_SHORTEST_COMPRESSED = 100
# What a row takes on disk besides its body, and the index for each character of it.
_ROW_BYTES, _INDEX_BYTES_PER_CHAR = 120, 0.3
_PAGE_ROWS = 500

Row = tuple[int, int, int, float, Role, str, str | bytes]


class Texts:
    """Like its connection, it is for one thread at a time."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._compress = zstandard.ZstdCompressor(3).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def add(self, log: int, passages: list[Passage]) -> None:
        """Text that is read again is kept once, and text that has grown takes the place of its start."""
        spans = json.dumps(list({passage.span for passage in passages}))
        stored = list(self._select(f"span {AMONG} AND +log = ? ORDER BY id", spans, log))
        slots: dict[tuple[int, Role, str], dict[int, Passage]] = {}
        for number, passage in stored:
            slots.setdefault((passage.span, passage.role, passage.path), {})[number] = passage
        first = self.database.execute("SELECT coalesce(max(id), 0) + 1 FROM messages").fetchone()[0]
        for number, passage in enumerate(passages, first):
            _settle(slots.setdefault((passage.span, passage.role, passage.path), {}), number, passage)
        kept = {number: passage for slot in slots.values() for number, passage in slot.items()}
        self._remove([row for row in stored if row[0] not in kept])
        new = sorted(row for row in kept.items() if row[0] >= first)
        self.database.executemany(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(n, log, each.span, each.task, each.at, each.role, each.path, self._body(each.text)) for n, each in new],
        )
        self.database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", _words(new))

    def of_tasks(self, tasks: Collection[int], logs: Collection[int]) -> Iterator[tuple[int, Passage]]:
        """With their ids, which rise as each log goes on. The newest come first."""
        chosen = f"id IN (SELECT id FROM messages WHERE task {AMONG}) AND +log {AMONG} ORDER BY id DESC"
        return self._select(chosen, json.dumps(list(tasks)), json.dumps(list(logs)))

    def of_spans(self, spans: Collection[int], logs: Collection[int]) -> Iterator[tuple[int, Passage]]:
        return self._select(
            f"span {AMONG} AND +log {AMONG} ORDER BY id DESC", json.dumps(list(spans)), json.dumps(list(logs))
        )

    def drop_logs(self, logs: Collection[int]) -> None:
        self._drop(f"log {AMONG}", json.dumps(list(logs)))

    def drop_tasks(self, tasks: Collection[int], until: float) -> None:
        self._drop(f"task {AMONG} AND at <= ?", json.dumps(list(tasks)), until)

    def drop_until(self, until: float) -> None:
        self._drop("at <= ?", until)

    def drop_oldest(self, size_bytes: float) -> float | None:
        """Frees about this much, once `purge` has run. Returns the time up to which text is gone."""
        until = None
        for row in self.database.execute(f"SELECT {COLUMNS} FROM messages ORDER BY at"):
            if size_bytes <= 0:
                break
            until, body = row[3], row[6]
            chars = len(body) if isinstance(body, str) else zstandard.frame_content_size(body)
            size_bytes -= _ROW_BYTES + len(body) + chars * _INDEX_BYTES_PER_CHAR * (row[4] in SEARCHED)
        if until is not None:
            self.drop_until(until)
        return until

    def redact_again(self, redactor: Redactor) -> None:
        """Applies new rules to all that is stored. Follow it with `purge`."""
        for page in self._pages("1"):
            for number, old in page:
                if (new := _redacted(old, redactor)) != old:
                    self._unindex([(number, old)])
                    change = "UPDATE messages SET path = ?, body = ? WHERE id = ?"
                    self.database.execute(change, (new.path, self._body(new.text), number))
                    self.database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", _words([(number, new)]))

    def purge(self) -> None:
        """The index only notes that a row is gone, and keeps its words until it is written anew, as here."""
        self.database.execute("INSERT INTO words (words) VALUES ('optimize')")

    def passage(self, row: Row) -> Passage:
        _, span, task, at, role, path, body = row
        return Passage(span, task, at, role, body if isinstance(body, str) else self._decompress(body).decode(), path)

    def _body(self, text: str) -> str | bytes:
        return text if len(text) < _SHORTEST_COMPRESSED else self._compress(text.encode())

    def _select(self, where: str, *values: object) -> Iterator[tuple[int, Passage]]:
        rows = self.database.execute(f"SELECT {COLUMNS} FROM messages WHERE {where}", values)
        return ((row[0], self.passage(row)) for row in rows)

    def _pages(self, where: str, *values: object) -> Iterator[list[tuple[int, Passage]]]:
        """Rows may be changed between two pages."""
        self.database.execute("CREATE TEMP TABLE IF NOT EXISTS chosen_messages (id INTEGER PRIMARY KEY)")
        self.database.execute("DELETE FROM chosen_messages")
        self.database.execute(f"INSERT INTO chosen_messages SELECT id FROM messages WHERE {where}", values)
        following = f"id IN (SELECT id FROM chosen_messages WHERE id > ? ORDER BY id LIMIT {_PAGE_ROWS}) ORDER BY id"
        last = 0
        while page := list(self._select(following, last)):
            last = page[-1][0]
            yield page

    def _drop(self, where: str, *values: object) -> None:
        for page in self._pages(where, *values):
            self._remove(page)

    def _remove(self, rows: list[tuple[int, Passage]]) -> None:
        self._unindex(rows)
        self.database.executemany("DELETE FROM messages WHERE id = ?", [(number,) for number, _ in rows])

    def _unindex(self, rows: list[tuple[int, Passage]]) -> None:
        self.database.executemany("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", _words(rows))


def _words(rows: Iterable[tuple[int, Passage]]) -> list[tuple[int, str]]:
    return [(number, indexed(searched_text(each.role, each.text))) for number, each in rows if each.role in SEARCHED]


def _settle(slot: dict[int, Passage], number: int, new: Passage) -> None:
    """Puts a passage among those of its span, role and path."""
    grows = not (new.path or new.role == "prompt" or new.replaces)
    for other, old in list(slot.items()):
        if old.text == new.text or (grows and old.text.startswith(new.text)):
            return
        if new.replaces or (grows and new.text.startswith(old.text)):
            del slot[other]
    slot[number] = new


def _redacted(passage: Passage, redactor: Redactor) -> Passage:
    from agenteye.engine.parsing.diffs import cleaned_hunks

    if passage.role == "call":
        text = msgspec.json.encode(redactor.value(msgspec.json.decode(passage.text))).decode()
    else:
        text = cleaned_hunks(passage.text, redactor) if passage.path else redactor.redact(passage.text)
    return msgspec.structs.replace(passage, text=text, path=redactor.redact(passage.path))
