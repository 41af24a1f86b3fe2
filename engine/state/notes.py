"""Every log line, once, and how often each pattern of line occurs."""

import sqlite3
from collections import Counter
from typing import NamedTuple

import msgspec

from agenteye.engine.ledger.ledger import ALWAYS, Window
from agenteye.engine.model import LEVELS, Level, Note, key_of
from agenteye.engine.state.database import IN_LIST, insert_rows, listed

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Note).decode
_RANKS = {level: rank for rank, level in enumerate(LEVELS)}


class Pattern(NamedTuple):
    template: str
    level: Level
    occurrences: int


class Notes:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE notes (key, task, level, template, at, transition, note)")
        database.execute("CREATE UNIQUE INDEX note_keys ON notes (key)")
        database.execute("CREATE INDEX note_tasks ON notes (task)")
        database.execute("CREATE TABLE patterns (template, level, count, PRIMARY KEY (template, level)) WITHOUT ROWID")

    def record(self, notes: list[Note]) -> list[Note]:
        """Returns the new ones. A known one may have grown by a stack trace, and is only stored again."""
        found = self._database.execute(f"SELECT key FROM notes WHERE key {IN_LIST}", [listed(n.key for n in notes)])
        known = {key for (key,) in found}
        new = [note for note in notes if note.key not in known]
        rows = [
            (
                n.key,
                key_of(n.task or ""),
                _RANKS[n.level],
                n.template or "",
                n.at or 0,
                int(bool(n.transition)),
                _encode(n),
            )
            for n in new
            if not n.streamed
        ]
        insert_rows(self._database, "INSERT OR IGNORE INTO notes", rows)
        grown = [(_encode(note), note.key) for note in notes if note.key in known and "\n" in note.text]
        self._database.executemany("UPDATE notes SET note = ? WHERE key = ?", grown)
        counts = Counter((row[3], row[2]) for row in rows if row[3])
        self._database.executemany(
            "INSERT INTO patterns VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [(*pattern, count) for pattern, count in counts.items()],
        )
        return new

    def forget(self, keys: list[int]) -> None:
        """For the failures of spans that a better record has replaced."""
        known, values = f"FROM notes WHERE key {IN_LIST}", [listed(keys)]
        patterns = self._database.execute(f"SELECT template, level {known}", values).fetchall()
        self._database.executemany("UPDATE patterns SET count = count - 1 WHERE template = ? AND level = ?", patterns)
        self._database.executemany("DELETE FROM patterns WHERE template = ? AND level = ? AND count < 1", patterns)
        self._database.execute(f"DELETE {known}", values)

    def get_many(self, keys: list[int]) -> list[Note]:
        return self._select(f"key {IN_LIST}", len(keys), listed(keys))

    def of_tasks(self, tasks: list[int], limit: int, transitions: bool = False) -> list[Note]:
        return self._select(f"task {IN_LIST}{' AND transition' if transitions else ''}", limit, listed(tasks))

    def like(self, pattern: Pattern, limit: int) -> list[Note]:
        return self._select("template = ? AND level = ?", limit, pattern.template, _RANKS[pattern.level])

    def _select(self, condition: str, limit: int, *values: object) -> list[Note]:
        """The latest, in the order in which they came."""
        query = f"SELECT note FROM notes WHERE {condition} ORDER BY rowid DESC LIMIT ?"
        return [_decode(note) for (note,) in self._database.execute(query, [*values, limit])][::-1]

    def patterns(self, limit: int, tasks: list[int] | None = None, during: Window = ALWAYS) -> list[Pattern]:
        """The commonest, with room kept for fatal lines and errors however rare; fatal ones come first."""
        table = "patterns"
        values: list[object] = []
        if tasks is not None or during != ALWAYS:
            of_tasks = "" if tasks is None else f"AND task {IN_LIST}"
            table = (
                "(SELECT template, level, count(*) AS count FROM notes"
                f" WHERE template != '' AND at BETWEEN ? AND ? {of_tasks} GROUP BY 1, 2)"
            )
            values = [*during, *(() if tasks is None else (listed(tasks),))]
        rows = set()
        for order, share in (("count DESC", limit), ("level DESC, count DESC", max(limit // 2, 1))):
            query = f"SELECT template, level, count FROM {table} ORDER BY {order}, template LIMIT ?"
            found = self._database.execute(query, [*values, share]).fetchall()
            rows.update(found)
            if len(found) < share:
                break
        ranked = sorted(rows, key=lambda row: (row[1] != _RANKS["fatal"], -row[2], -row[1], row[0]))
        return [Pattern(template, LEVELS[level], count) for template, level, count in ranked]
