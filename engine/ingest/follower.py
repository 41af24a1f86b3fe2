"""Reads one log on from where it stopped, a chunk at a time."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace
from xxhash import xxh3_64, xxh3_64_intdigest

from agenteye.engine.bounded import Recent
from agenteye.engine.errors import reason_of
from agenteye.engine.history.logs import Cursor, FileMark
from agenteye.engine.ingest import checkpoints
from agenteye.engine.ingest.bookmark import ANCHOR_BYTES, HEAD_BYTES, Bookmark, Step, mark_of
from agenteye.engine.ingest.database_follower import DatabaseFollower
from agenteye.engine.ingest.drift import DriftWatch
from agenteye.engine.ingest.log import Log, LogFile
from agenteye.engine.ingest.parser import LogParser
from agenteye.engine.model import Batch, Place, key_of, key_of_bytes
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.decoding import Decoder, Undecodable
from agenteye.engine.parsing.framing import Framer, Record
from agenteye.engine.redact import Redactor
from agenteye.engine.sources.source import FileGone, Source

LIVE_CHUNK_BYTES = 1 << 18
BULK_CHUNK_BYTES = 1 << 20
# Keeps each batch a few milliseconds of the engine's time, however short the lines are.
_BATCH_RECORDS = 600
# A compressed chunk can hold many large records; they are not all kept waiting at once.
_BATCH_BYTES = 8 << 20
_MAX_PARTS = 1000
_TIME = re.compile(rb"\d\d:\d\d:\d\d|\b1\d{9}")
# Stands for what was read from a file that has since been truncated or deleted.
_VANISHED = FileMark("", 0, 0, 0, 0)


class _Part:
    """The reading of one file."""

    __slots__ = ("anchor", "decoder", "framer", "hasher", "head", "key", "name", "offset", "stuck")

    def __init__(self, key: int) -> None:
        self.key, self.stuck = key, False
        self.offset = self.name = self.head = self.anchor = 0
        self.decoder, self.framer = Decoder(), Framer()
        self.hasher: xxh3_64 | None = xxh3_64()

    def advance(self, data: bytes, back: int) -> None:
        """`data` begins with `back` bytes that were read before."""
        if self.hasher is not None:
            self.hasher.update(memoryview(data)[back : back + HEAD_BYTES - self.offset])
            self.head = self.hasher.intdigest()
        self.offset += len(data) - back
        self.anchor = xxh3_64_intdigest(data[-ANCHOR_BYTES:])
        if self.offset >= HEAD_BYTES:
            self.hasher = None


class Follower:
    """It begins at a checkpoint or at the start. Reading a record a second time changes nothing downstream."""

    expectant = False

    def __init__(
        self,
        log: Log,
        source: Source,
        bookmark: Bookmark,
        redactor: Redactor,
        chunk_bytes: int,
        out: Collector | None = None,
    ) -> None:
        self.bookmark = bookmark
        self._log, self._source, self._redactor, self._chunk_bytes = log, source, redactor, chunk_bytes
        self._out = out or Collector(bookmark.depth, redactor)
        self._parser = LogParser(log.path, source.label(log.name), log.trust, self._out)
        self._watch = DriftWatch()
        self._parts: dict[LogFile, _Part] = {}
        self._current: _Part | None = None
        self._planned = [file.key for file in log.files]
        # The files that began with each first record, and how many there were.
        self._firsts: Recent[int, tuple[LogFile, int]] = Recent(_MAX_PARTS)
        self._cursor = Cursor()
        self._saved_at = 0
        self._failed = self._vanished = False
        # The last chunk of a single reading: no use in tidying up for another.
        self._closing = False
        # Set when a path no longer leads to its file, so the listing is out of date.
        self.lost = False
        # Set when a file turns out to be a new copy of one that was read, which takes a new follower.
        self.spent = False
        for file in log.files:
            file.offset = 0
        if bookmark.cursor.state:
            self._restore(bookmark.cursor.state)

    @property
    def rewritten(self) -> bool:
        """Whether any change to the file means that it has to be read whole again."""
        return self._parser.reader is not None and self._parser.reader.rewritten

    def next_file(self) -> LogFile | None:
        return next((file for file in self._log.files if file.offset < file.info.size and not file.gone), None)

    def step(self) -> Iterator[Step]:
        """Reads one chunk of the oldest file that has unread bytes."""
        file = self.next_file()
        if file is None:
            return
        if self._current and not file.offset and self.rewritten and not file.vouches_for and len(self._log.files) == 1:
            self.spent = True
            return
        # Of a file that held half a line and no more, nothing tells whether this one repeats it.
        if any(not part.name and (each.gone or each.key != part.key) for each, part in self._parts.items()):
            self.spent = True
            return
        part = self._part(file)
        if part.stuck:
            file.offset = file.info.size
            return
        back = min(file.offset, ANCHOR_BYTES)
        try:
            data = self._source.read(file.info, file.offset - back, back + self._reach(file) - file.offset)
        except FileGone:
            self.lost = self._failed = True
            return
        except OSError as error:
            self._failed = part.stuck = True
            yield self._noted(Batch(file.key, skipped=f"unreadable: {reason_of(error)}"))
            return
        if back and xxh3_64_intdigest(data[:back]) != part.anchor:
            file.start_over()
            self._failed = True
            return
        if len(data) == back:  # it shrank since it was listed
            self.lost = self._failed = True
            return
        part.advance(data, back)
        file.offset, self._out.written_at = part.offset, file.info.modified
        yield from self._decode(file, part, data[back:])

    def settle(self, final: bool) -> Iterator[Step]:
        """The log has been quiet for a while. If `final`, even a last line that lacks its end is whole."""
        if (part := self._current) and not part.stuck:
            before = self._parser.format, self._parser.refusal
            final = final or self._parser.known_by_name
            records = part.framer.feed(part.decoder.rest()) + part.framer.settle(final=True) if final else []
            self._feed(part, records)
            self._parser.decide()
            released = self._parser.release()
            cut_short = "compressed data ends early" if part.decoder.unfinished else None
            if records or released or cut_short or before != (self._parser.format, self._parser.refusal):
                self._cursor.exact = False  # more lines might have given these another meaning
                yield self._take(part, records, cut_short)

    def read_whole(self) -> Iterator[Step]:
        while (file := self.next_file()) and not self.lost:
            self._closing = file is self._log.files[-1] and self._reach(file) == file.info.size
            yield from self.step()
            self.lost |= self.spent
        yield from self.settle(final=True)
        if not self.lost:
            status_file = any(file.vouches_for for file in self._log.files)  # what it says is not kept
            self._cursor.complete = not (self._failed or status_file or self.bookmark.unsettled)
            yield None, self._where()

    def _reach(self, file: LogFile) -> int:
        """A chunk ends where the history's reading did, and where what is new since watching began starts."""
        stored = (mark.offset for mark in self.bookmark.cursor.files if mark.key == file.key)
        ends = (file.info.size, file.offset + self._chunk_bytes, file.backlog, *stored)
        return min(end for end in ends if end > file.offset)

    def _part(self, file: LogFile) -> _Part:
        part = self._parts.get(file)
        if part is None or part.key != file.key:
            kept = {each: its for each, its in self._parts.items() if not each.gone and each.key == its.key}
            self._vanished |= len(kept) < len(self._parts)
            if self._current and self._current not in kept.values():
                self._out.expect_repeats()
            part = _Part(file.key)
            self._parts = {**kept, file: part}
            if self._current:
                self._parser.next_file(self._leftover(self._current))
        self._current = part
        return part

    def _leftover(self, part: _Part) -> tuple[Place, bytes] | None:
        self._feed(part, part.framer.feed(part.decoder.rest()))
        _, waiting = part.framer.unfinished() or (0, b"")
        is_text = not waiting.lstrip(b"[, \t").startswith(b"{")  # whose end may be in the next file
        self._feed(part, part.framer.settle(final=not is_text))
        self._parser.decide()
        rest = None if self.rewritten else part.framer.unfinished()
        return rest and ((part.key, rest[0], len(rest[1])), rest[1])

    def _decode(self, file: LogFile, part: _Part, data: bytes) -> Iterator[Step]:
        records: list[Record] = []
        fault, held_bytes = None, 0
        try:
            for piece in part.decoder.feed(data):
                records += part.framer.feed(piece)
                if records and not part.name and self._is_a_new_copy(file, records[0][1]):
                    self.spent, file.offset = True, 0
                    return
                held_bytes += len(piece)
                while len(records) > _BATCH_RECORDS or (records and held_bytes > _BATCH_BYTES):
                    some, held_bytes = records[:_BATCH_RECORDS], 0
                    del records[:_BATCH_RECORDS]
                    self._feed(part, some)
                    yield self._take(part, some)
                    if self._parser.refusal and len(records) > _BATCH_RECORDS:
                        part.stuck = True
                        return
                self._name(part, records)
        except Undecodable as error:
            fault, part.stuck = str(error), True
        if file.offset == file.info.size:
            records += part.framer.settle(final=False)
        self._feed(part, records)
        if fault:
            self._parser.decide()
            self._parser.release()
            self._out.place = (part.key, 0, 0)
            self._out.unread(b"(the rest of the file)", fault)
        part.stuck |= self._parser.refusal is not None and file.offset > LIVE_CHUNK_BYTES
        batch, cursor = self._take(part, records, fault)
        if file.offset == file.info.size:
            cursor.state = self._checkpoint(part)
        yield batch, cursor

    def _is_a_new_copy(self, file: LogFile, record: bytes) -> bool:
        earlier, _ = self._firsts.get(key_of_bytes(record.rstrip()), (None, 0))
        return earlier is not None and (earlier is file or earlier.gone) and not self.rewritten

    def _name(self, part: _Part, records: list[Record]) -> None:
        """By its first record, and by how many files of this log began alike."""
        file = records and not part.name and next((each for each, its in self._parts.items() if its is part), None)
        if file:
            first = records[0][1].rstrip()
            file.first, file.dated = key_of_bytes(first), _TIME.search(first, 0, 500) is not None
            _, alike = self._firsts.put(file.first, (file, self._firsts.get(file.first, (file, 0))[1] + 1))
            part.name = key_of(f"{file.first}:{alike}")

    def _feed(self, part: _Part, records: list[Record]) -> None:
        self._name(part, records)
        self._out.part = part.name
        self._parser.feed(part.key, records)

    def _take(self, part: _Part, records: list[Record], fault: str | None = None) -> Step:
        self._parser.flush()
        batch = self._out.take(part.key)
        if not self._closing:
            self._out.shrink()
        batch.format, batch.records, batch.skipped = self._parser.format, len(records), fault or self._parser.refusal
        self._watch.check(batch, self._log.path, (record for _, record in records), self._out)
        self._log.files[-1].drift = self._watch.verdict
        cursor = self._cursor
        cursor.records += len(records)
        cursor.reports += batch.repeats + sum([entry.metered for entry in batch.entries])
        if batch.redactions:
            cursor.redactions = dict(Counter(cursor.redactions) + Counter(batch.redactions))
        return self._noted(batch)

    def _noted(self, batch: Batch) -> Step:
        for file in self._log.files:
            if file.key == batch.file:
                file.note(batch)
        return batch, self._where()

    def _where(self) -> Cursor:
        cursor, files, marks = self._cursor, self._log.files, []
        for file in files:
            marks.append(mark := mark_of(file))
            if (part := self._parts.get(file)) and part.key == file.key:
                mark.offset, mark.head, mark.anchor = part.offset, part.head, part.anchor
        vanished = self._vanished or any(file.gone or file.key != part.key for file, part in self._parts.items())
        # Another process that starts now would not count the same records.
        cursor.exact = cursor.exact and not vanished and [file.key for file in files] == self._planned
        file_time = self._out.written_at if self._out.timed_by_file else 0.0
        return replace(cursor, files=[*marks, _VANISHED] if vanished else marks, file_time=file_time)

    def _checkpoint(self, part: _Part) -> bytes | None:
        spacing, cursor = self.bookmark.spacing, self._cursor
        due = spacing and part.offset - self._saved_at >= max(spacing, HEAD_BYTES) and len(self._log.files) == 1
        if not due or not cursor.exact or not part.decoder.verbatim or part.stuck or self.rewritten:
            return None
        if part.framer.unfinished() or self._parser.undecided or self._out.timed_by_file:
            return None
        self._saved_at = part.offset
        counts = cursor.records, cursor.reports, cursor.redactions
        return checkpoints.saved((self._parser, self._out, part, self._watch, counts), self._redactor)

    def _restore(self, data: bytes) -> None:
        state = checkpoints.restored(data, self._redactor)
        # Another process may have put a later one there since the files were checked.
        if state and state[2].offset <= self.bookmark.cursor.files[0].offset:
            self._parser, self._out, part, self._watch, counts = state
            self._cursor.records, self._cursor.reports, self._cursor.redactions = counts
            file = self._log.files[0]
            self._current = self._parts[file] = part
            self._saved_at = file.offset = part.offset
            self._firsts.put(file.first, (file, 1))
            file.begun = True


AnyFollower = Follower | DatabaseFollower


def follower_for(log: Log, source: Source, bookmark: Bookmark, redactor: Redactor, chunk_bytes: int) -> AnyFollower:
    if bookmark.text:
        from agenteye.engine.parsing.passages import TextCollector

        out: Collector = TextCollector(redactor, results=bookmark.text == "all")
    else:
        out = Collector(bookmark.depth, redactor)
    if log.is_database:
        return DatabaseFollower(log, source, bookmark, out)
    return Follower(log, source, bookmark, redactor, chunk_bytes, out)
