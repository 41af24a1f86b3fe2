"""Reads one log on from where it stopped, a chunk at a time."""

from collections.abc import Iterator

from xxhash import xxh3_64_intdigest

from agenteye.engine.errors import reason_of
from agenteye.engine.ingest.log import Log, LogFile, Reading
from agenteye.engine.ingest.parser import LogParser
from agenteye.engine.model import Batch, Place
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.decoding import Decoder, Undecodable
from agenteye.engine.parsing.framing import Framer, Record
from agenteye.engine.redact import Redactor
from agenteye.engine.sources.source import FileGone, Source

LIVE_CHUNK_BYTES = 1 << 18
BULK_CHUNK_BYTES = 1 << 20
# The bytes before the cursor are read again each time. If they differ, the file is no longer the one we read.
_ANCHOR_BYTES = 2048
# Keeps each batch a few milliseconds of the engine's time, however short the lines are.
_BATCH_RECORDS = 600
# A compressed chunk can hold many large records; they are not all kept waiting at once.
_BATCH_BYTES = 8 << 20


class _Cursor:
    __slots__ = ("anchor", "decoder", "framer", "key", "stuck")

    def __init__(self, key: int) -> None:
        self.key, self.anchor, self.stuck = key, 0, False
        self.decoder, self.framer = Decoder(), Framer()


class Follower:
    """It begins at the start of the log. Reading a record a second time changes nothing downstream."""

    def __init__(self, log: Log, source: Source, reading: Reading, chunk_bytes: int) -> None:
        self._log, self._source, self._chunk_bytes = log, source, chunk_bytes
        self._out = Collector(reading.depth, Redactor(reading.redact))
        self._parser = LogParser(log.path, source.label(log.path), log.trust, self._out)
        self._cursors: dict[LogFile, _Cursor] = {}
        self._current: _Cursor | None = None
        self._failed = False
        # The last chunk of a single reading: no use in tidying up for another.
        self._closing = False
        # Set when a path no longer leads to its file, so the listing is out of date.
        self.lost = False
        for file in log.files:
            file.offset = 0

    @property
    def rewritten(self) -> bool:
        """Whether any change to the file means that it has to be read whole again."""
        return self._parser.reader is not None and self._parser.reader.rewritten

    def is_sound(self) -> bool:
        """Whether every file was read as listed, so that the outcome may be cached."""
        return not self._failed

    def next_file(self) -> LogFile | None:
        return next((file for file in self._log.files if file.offset < file.info.size and not file.gone), None)

    def step(self) -> Iterator[Batch]:
        """Reads one chunk of the oldest file that has unread bytes."""
        file = self.next_file()
        if file is None:
            return
        cursor = self._cursor(file)
        if cursor.stuck:
            file.offset = file.info.size
            return
        back = min(file.offset, _ANCHOR_BYTES)
        size = min(self._chunk_bytes, file.info.size - file.offset)
        try:
            data = self._source.read(file.info, file.offset - back, back + size)
        except FileGone:
            self.lost = self._failed = True
            return
        except OSError as error:
            self._failed = cursor.stuck = True
            yield Batch(file.key, skipped=f"unreadable: {reason_of(error)}")
            return
        if back and xxh3_64_intdigest(data[:back]) != cursor.anchor:
            file.start_over()
            self._failed = True
            return
        if len(data) == back:  # it shrank since it was listed
            self.lost = self._failed = True
            return
        file.offset += len(data) - back
        cursor.anchor = xxh3_64_intdigest(data[-min(file.offset, _ANCHOR_BYTES) :])
        self._out.file_time = file.info.modified
        yield from self._decode(file, cursor, data[back:])

    def settle(self) -> Iterator[Batch]:
        """The log has been quiet for a while, or is being read once: its last words are whole."""
        if (cursor := self._current) and not cursor.stuck:
            before = self._parser.format, self._parser.refusal
            records = cursor.framer.feed(cursor.decoder.rest()) + cursor.framer.settle(final=True)
            self._parser.feed(cursor.key, records)
            self._parser.decide()
            released = self._parser.release()
            cut_short = "compressed data ends early" if cursor.decoder.unfinished else None
            if records or released or cut_short or before != (self._parser.format, self._parser.refusal):
                yield self._take(cursor, len(records), cut_short)

    def read_whole(self) -> Iterator[Batch]:
        while (file := self.next_file()) and not self.lost:
            self._closing = file is self._log.files[-1] and file.info.size - file.offset <= self._chunk_bytes
            yield from self.step()
        yield from self.settle()

    def _cursor(self, file: LogFile) -> _Cursor:
        cursor = self._cursors.get(file)
        if cursor is None or cursor.key != file.key:
            self._cursors = {kept: its for kept, its in self._cursors.items() if not kept.gone}
            cursor = self._cursors[file] = _Cursor(file.key)
            if self._current:
                self._parser.next_file(self._leftover(self._current))
        self._current = cursor
        return cursor

    def _leftover(self, cursor: _Cursor) -> tuple[Place, bytes] | None:
        self._parser.feed(cursor.key, cursor.framer.settle(final=True))
        self._parser.decide()
        rest = None if self.rewritten or not self._parser.reader else cursor.framer.unfinished()
        return rest and ((cursor.key, rest[0], len(rest[1])), rest[1])

    def _decode(self, file: LogFile, cursor: _Cursor, data: bytes) -> Iterator[Batch]:
        records: list[Record] = []
        fault, held_bytes = None, 0
        try:
            for piece in cursor.decoder.feed(data):
                records += cursor.framer.feed(piece)
                held_bytes += len(piece)
                while len(records) > _BATCH_RECORDS or (records and held_bytes > _BATCH_BYTES):
                    part, held_bytes = records[:_BATCH_RECORDS], 0
                    del records[:_BATCH_RECORDS]
                    self._parser.feed(cursor.key, part)
                    yield self._take(cursor, len(part))
                    if self._parser.refusal and len(records) > _BATCH_RECORDS:
                        cursor.stuck = True
                        return
        except Undecodable as error:
            fault, cursor.stuck = str(error), True
        if file.offset == file.info.size:
            records += cursor.framer.settle(final=False)
        self._parser.feed(cursor.key, records)
        if fault:
            self._parser.decide()
            self._parser.release()
            self._out.place = (cursor.key, file.offset, 0)
            self._out.unread(b"(the rest of the file)", fault)
        cursor.stuck |= self._parser.refusal is not None and file.offset > LIVE_CHUNK_BYTES
        yield self._take(cursor, len(records), fault)

    def _take(self, cursor: _Cursor, records: int, fault: str | None = None) -> Batch:
        self._parser.flush()
        batch = self._out.take(cursor.key)
        if not self._closing:
            self._out.shrink()
        batch.format, batch.records, batch.skipped = (
            self._parser.format,
            records,
            fault or self._parser.refusal,
        )
        return batch
