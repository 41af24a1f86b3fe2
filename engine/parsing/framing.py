"""Cuts a stream into records: lines, indented JSON objects, and the items of a JSON array."""

import re
from codecs import BOM_UTF8
from io import BytesIO

from agenteye.engine.parsing.braces import CLOSE, OPEN, braces, depth_change, outside_strings, trailing_objects

MAX_RECORD_BYTES = 64 << 20
# Parsed, a value takes up to a hundred times the room of its text, so the size alone does not bound memory.
MAX_RECORD_VALUES = 3_000_000
# What is kept of a record over a limit, to show the user what it was.
_SAMPLE_BYTES = 1000

_CONTINUES_JSON = re.compile(rb'["{}\[\],]|(?:-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity)\s*+(?:[,\]}]|$)')
_ARRAY_OF_OBJECTS = re.compile(rb'\[\s*+\{\s*+(?:"|$)')
_UNFINISHED_JSON = re.compile(rb"[\[,\s]*+(?:\{|$)")
_INDENTED = re.compile(rb"\{\r?\n[ \t]")
_BETWEEN_ITEMS = b"[], \t\r\n"


class Refused(bytes):
    """The first bytes of a record that is over a limit."""

    reason: str


Record = tuple[int, bytes]


class Framer:
    """Gives the same records, with their offsets, however the stream is chunked. Only `\\n` ends a line."""

    def __init__(self) -> None:
        self._offset = 0  # of the first byte of `_partial`
        self._partial = bytearray()
        self._discarding = False  # the rest of a line
        self._object = bytearray()  # an indented object so far
        self._object_offset = self._depth = 0
        self._object_refused = self._in_array = False

    def feed(self, data: bytes) -> list[Record]:
        """Takes at most a few MiB at a time: only a record that spans several calls is held to the limits."""
        records: list[Record] = []
        lines = BytesIO(data).readlines()
        tail = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        if lines and (self._partial or self._discarding):
            self._hold(lines.pop(0), records)
            self._discarding = False
            if line := self._take_partial(records):
                lines.insert(0, line)
        offset = self._offset
        for line in lines:
            if line[0] == OPEN and line[-2] == CLOSE and not self._object:
                records.append((offset, line))
            else:
                self._odd_line(offset, line, records)
            offset += len(line)
        self._offset = offset
        self._hold(tail, records)
        return records

    def settle(self, final: bool) -> list[Record]:
        """What can be taken at the end of the data although no newline follows.

        Whole JSON is taken at once, text only when `final`, and unfinished JSON never: it is being written.
        """
        records: list[Record] = []
        if self._partial and self._is_ready(final) and (line := self._take_partial(records)):
            self._odd_line(self._offset, line, records)
            self._offset += len(line)
        return records

    def unfinished(self) -> Record | None:
        """The record that is still waiting for its end."""
        rest = b"" if self._object_refused else bytes(self._object + self._partial)
        return (self._object_offset if self._object else self._offset, rest) if rest.strip(_BETWEEN_ITEMS) else None

    def _is_ready(self, final: bool) -> bool:
        start = len(BOM_UTF8) if self._partial.startswith(BOM_UTF8) else 0
        if not (self._object or _UNFINISHED_JSON.match(self._partial, start)):
            return final
        if not self._partial[-100:].rstrip(_BETWEEN_ITEMS).endswith(b"}"):
            return False
        text = bytes(self._partial)
        depth, last = self._depth if self._object else 0, b""
        for last in outside_strings(text):
            depth += last.count(b"{") - last.count(b"}")
        return (depth <= 0 and last != b'"') or (final and _ends_in_a_record(text))

    def _hold(self, piece: bytes, records: list[Record]) -> None:
        if self._discarding:
            self._offset += len(piece)
            return
        self._partial += piece
        if len(self._partial) > MAX_RECORD_BYTES + len(b"\r\n"):
            self._refuse_partial(_refused(self._partial, _too_long()), records)
            self._discarding = True

    def _take_partial(self, records: list[Record]) -> bytes:
        line, self._partial = bytes(self._partial), bytearray()
        if refusal := over_a_limit(line):
            self._partial += line
            self._refuse_partial(refusal, records)
            return b""
        return line

    def _refuse_partial(self, refusal: Refused, records: list[Record]) -> None:
        if not self._object_refused:
            records.append((self._offset, refusal))
        self._offset += len(self._partial)
        self._partial = bytearray()
        # An indented object with a hole in it cannot be read either, and has been counted with its line.
        self._object_refused = bool(self._object)

    def _odd_line(self, offset: int, line: bytes, records: list[Record]) -> None:
        if line.startswith(BOM_UTF8):  # a file begins here, so what was open stays unfinished
            offset, line = offset + len(BOM_UTF8), line[len(BOM_UTF8) :]
            if self._object:
                self._release_object(records)
        text = line.strip()
        if self._object:
            if not text or (_CONTINUES_JSON.match(text) and not self._starts_afresh(line, text)):
                self._extend(offset, line, records)
                return
            self._release_object(records)
        if not text or (self._in_array and text == b","):
            return
        if text in (b"[", b"[]") or (self._in_array and text in (b"]", b"],")):
            self._in_array = text == b"["
        elif text[0] == OPEN and text[-1] == CLOSE:
            records.append((offset, line))
        elif _ARRAY_OF_OBJECTS.match(text) or (self._in_array and text.lstrip(b", ").startswith(b"{")):
            self._in_array = True
            self._items(offset, line, records)
        elif text[0] == OPEN and text.endswith((b"{", b"[", b",")) and depth_change(text) > 0:
            self._begin(offset, line)
        else:
            records.append((offset, line))

    def _starts_afresh(self, line: bytes, text: bytes) -> bool:
        """Whether a record begins at the margin, which shows that the open object was never finished."""
        if line[0] != OPEN:
            return False
        if text == b"{":
            expects_value = self._object[-100:].rstrip().endswith((b"[", b",", b":"))
            return not expects_value or _INDENTED.match(self._object) is not None
        return text[-1] == CLOSE and len(text) > len(b"{}") and depth_change(text) == 0

    def _begin(self, offset: int, line: bytes) -> None:
        self._object, self._object_offset, self._depth = bytearray(line), offset, depth_change(line)

    def _extend(self, offset: int, line: bytes, records: list[Record]) -> None:
        end = len(line)
        if b"}" in line or b"{" in line:
            for position, step in braces(line):
                self._depth += step
                if self._depth == 0:
                    end = position + 1
                    break
        self._object += line[:end]
        if self._depth == 0:
            self._release_object(records)
            self._items(offset + end, line[end:], records)
        elif len(self._object) > MAX_RECORD_BYTES:
            if not self._object_refused:
                records.append((self._object_offset, _refused(self._object, _too_long())))
            self._object, self._object_refused = self._object[:10] + self._object[-100:], True

    def _release_object(self, records: list[Record]) -> None:
        record, self._object = bytes(self._object), bytearray()
        if not self._object_refused:
            records.append((self._object_offset, over_a_limit(record) or record))
        self._object_refused = False

    def _items(self, offset: int, line: bytes, records: list[Record]) -> None:
        """The objects on one line of an array; the last may go on over further lines."""
        depth = start = end = 0
        for position, step in braces(line):
            if not depth:
                if step < 0 or line[end:position].strip(_BETWEEN_ITEMS):
                    break
                start = position
            depth += step
            if not depth:
                end = position + 1
                records.append((offset + start, line[start:end]))
        if depth:
            self._begin(offset + start, line[start:])
        elif line[end:].strip(_BETWEEN_ITEMS):
            self._in_array = False
            records.append((offset + end, line[end:]))
        elif b"]" in line[end:]:
            self._in_array = False


def _refused(record: bytes | bytearray, reason: str) -> Refused:
    sample = Refused(record[:_SAMPLE_BYTES])
    sample.reason = reason
    return sample


def _too_long() -> str:
    return f"longer than {MAX_RECORD_BYTES >> 20} MiB"


def over_a_limit(record: bytes) -> Refused | None:
    if len(record) <= MAX_RECORD_VALUES or _count_values(record) <= MAX_RECORD_VALUES:
        return None  # even with its strings counted
    crowded = sum(map(_count_values, outside_strings(record))) > MAX_RECORD_VALUES
    return _refused(record, f"holds more than {MAX_RECORD_VALUES:,} values") if crowded else None


def _count_values(text: bytes) -> int:
    return sum(map(text.count, (b",", b"{", b"[")))


def _ends_in_a_record(text: bytes) -> bool:
    """Whether a whole record was written straight after an unfinished one, and is not just a part of it."""
    start, _ = next(trailing_objects(text), (0, 0))
    return start > 0 and text.startswith(b'{"', start) and not text[:start].rstrip().endswith((b":", b"[", b","))
