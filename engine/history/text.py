"""The kept text of conversations, and its search index. Changes belong within `Database.changing`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec

from agenteye.engine.history.database import IN_LIST, Database, listed
from agenteye.engine.history.text_index import SEARCHED, indexed, searched_text
from agenteye.engine.model import Passage, Role

_SHORTEST_COMPRESSED = 100
_PAGE_ROWS = 200
_MERGE_PAGES = 500
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class Kept(NamedTuple):
    # It rises as a log goes on.
    number: int
    passage: Passage
    # It came from an earlier reading of its log, and this one has not yet said the same.
    inherited: bool = False


class Texts:
    def __init__(self, database: Database) -> None:
        self.database = database

    def add(self, log: int, passages: list[Passage]) -> None:
        """Text that is read again is kept once, and text that has grown takes the place of its start."""
        if not passages:
            return
        database = self.database
        slots: dict[tuple[int, Role, str], dict[int, Passage]] = {_slot_of(passage): {} for passage in passages}
        spans = listed({passage.span for passage in passages})
        found = self.select(f"span {IN_LIST} AND +log = ? ORDER BY id", spans, log)
        stored = [row for row in found if _slot_of(row.passage) in slots]
        said = {(_slot_of(passage), passage.text) for passage in passages}
        for number, passage, inherited in stored:
            if not inherited or (_slot_of(passage), passage.text) in said:
                _settle(slots[_slot_of(passage)], number, passage)
        first = database.value("SELECT coalesce(max(id), 0) + 1 FROM messages")
        for number, passage in enumerate(passages, first):
            _settle(slots[_slot_of(passage)], number, passage)
        kept = {number: passage for slot in slots.values() for number, passage in slot.items()}
        self._remove([row for row in stored if row.number not in kept])
        if confirmed := [row.number for row in stored if row.inherited]:
            database.run(f"UPDATE messages SET inherited = 0 WHERE id {IN_LIST}", listed(confirmed))
        new = [Kept(number, kept[number]) for number in sorted(kept) if number >= first]
        rows = [
            (n, log, each.span, each.task, each.at, each.role, each.path, self._body(each.text)) for n, each, _ in new
        ]
        database.insert("INSERT INTO messages (id, log, span, task, at, role, path, body)", rows)
        self._index(new)

    def of_tasks(self, tasks: Collection[int], logs: Collection[int]) -> Iterator[Kept]:
        """The newest come first."""
        return self._rows(f"task {IN_LIST} AND +log {IN_LIST} ORDER BY id DESC", listed(tasks), listed(logs))

    def of_spans(self, spans: Collection[int], logs: Collection[int]) -> Iterator[Kept]:
        return self._rows(f"span {IN_LIST} AND +log {IN_LIST} ORDER BY id DESC", listed(spans), listed(logs))

    def numbered(self, numbers: list[int]) -> list[Kept]:
        """In the order given, less those that another process has removed."""
        found = {row.number: row for row in self.select(f"id {IN_LIST}", listed(numbers))}
        return [found[number] for number in numbers if number in found]

    def select(self, where: str, *values: object) -> list[Kept]:
        query = f"SELECT id, span, task, at, role, body, path, inherited FROM messages WHERE {where}"
        with self.database.lock:  # the codec is for one thread at a time
            return [
                Kept(number, Passage(span, task, at, role, self._text(role, body), path), inherited)
                for number, span, task, at, role, body, path, inherited in self.database.rows(query, *values)
            ]

    def drop(self, where: str, *values: object) -> None:
        """The index only notes that these rows are gone. It keeps their words until it is merged or purged."""
        for page in self._pages(where, *values):
            self._remove(page)

    def drop_all(self) -> None:
        self.database.run("DELETE FROM messages")
        self._command("delete-all")

    def rewrite(self, log: int, change: Callable[[Passage], Passage]) -> bool:
        """True if anything changed."""
        changed = False
        for page in self._pages("log = ?", log):
            pairs = [(row, row._replace(passage=new)) for row in page if (new := change(row.passage)) != row.passage]
            self._unindex([old for old, _ in pairs])
            self._index([new for _, new in pairs])
            for _, (number, new, _) in pairs:
                update = "UPDATE messages SET path = ?, body = ? WHERE id = ?"
                self.database.run(update, new.path, self._body(new.text), number)
                changed = True
        return changed

    def purge(self) -> None:
        """Writes the index anew, without the words of what is gone."""
        self._command("optimize")

    def merge_index(self) -> bool:
        """A short step towards giving back the room of rows that are gone. False when no more is to be done."""
        connection = self.database.connection
        before = connection.total_changes
        self.database.run("INSERT INTO words (words, rank) VALUES ('merge', ?)", -_MERGE_PAGES)
        return connection.total_changes - before > 1

    def _rows(self, where: str, *values: object) -> Iterator[Kept]:
        return (row for page in self._pages(where, *values) for row in page)

    def _pages(self, where: str, *values: object) -> Iterator[list[Kept]]:
        return map(self.numbered, self.database.pages(_PAGE_ROWS, f"SELECT id FROM messages WHERE {where}", *values))

    def _command(self, name: str) -> None:
        self.database.run("INSERT INTO words (words) VALUES (?)", name)

    def _remove(self, rows: list[Kept]) -> None:
        if rows:
            self._unindex(rows)
            self.database.run(f"DELETE FROM messages WHERE id {IN_LIST}", listed(row.number for row in rows))

    def _unindex(self, rows: list[Kept]) -> None:
        if rows:
            query = "INSERT INTO words (words, rowid, text) SELECT 'delete', key + 0, value FROM json_each(?)"
            self.database.run(query, _words(rows))

    def _index(self, rows: list[Kept]) -> None:
        """In one statement, because each adds a piece to the index that has to be merged later."""
        if rows:
            self.database.run("INSERT INTO words (rowid, text) SELECT key + 0, value FROM json_each(?)", _words(rows))

    @cached_property
    def _codec(self) -> tuple[Callable[[bytes], bytes], Callable[[bytes], bytes], type[Exception]]:
        import zstandard

        return zstandard.ZstdCompressor(3).compress, zstandard.ZstdDecompressor().decompress, zstandard.ZstdError

    def _body(self, text: str) -> str | bytes:
        return text if len(text) < _SHORTEST_COMPRESSED else self._codec[0](text.encode())

    def _text(self, role: Role, body: str | bytes) -> str:
        _, decompress, failure = self._codec
        try:
            text = body if isinstance(body, str) else decompress(body).decode()
            if role == "call":
                _check_json(text)
        except (failure, ValueError, TypeError) as error:
            raise self.database.damage(error) from None
        return text


def _words(rows: Iterable[Kept]) -> str:
    """As a JSON object, by rising number."""
    searched = sorted((number, each) for number, each, _ in rows if each.role in SEARCHED)
    return msgspec.json.encode({n: indexed(searched_text(each.role, each.text)) for n, each in searched}).decode()


def _slot_of(passage: Passage) -> tuple[int, Role, str]:
    return passage.span, passage.role, passage.path


def _settle(slot: dict[int, Passage], number: int, new: Passage) -> None:
    """Puts a passage among those of its span, role and path."""
    grows = not (new.path or new.role == "prompt")
    for other, old in list(slot.items()):
        if old.text == new.text or (grows and old.text.startswith(new.text)):
            return
        if new.replaces or (grows and new.text.startswith(old.text)):
            del slot[other]
    slot[number] = new
