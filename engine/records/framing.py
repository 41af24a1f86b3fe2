"""Cuts a stream into records: lines, indented JSON objects, and the items of a JSON array."""

import re
from codecs import BOM_UTF8
from io import BytesIO

import msgspec

MAX_RECORD_BYTES = 64 << 20
# What is kept of a record over the limit, to show the user what it was.
_SAMPLE_BYTES = 1000

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_TOKEN = re.compile(_STRING.pattern + rb"|[{}]")
_CONTINUES_JSON = re.compile(rb'["{}\[\],\d-]|true|false|null')
_WHOLE = msgspec.json.Decoder(msgspec.Raw)
_OPEN_BRACE, _CLOSE_BRACE = b"{}"


class Oversized(bytes):
    """The first bytes of a record that is too long to read."""


Record = tuple[int, bytes]


class Framer:
    """Gives the same records, with their offsets, however the stream is chunked. Only `\\n` ends a line."""

    def __init__(self) -> None:
        self._offset = 0  # of the first byte of `_partial`
        self._partial: list[bytes] = []
        self._partial_size = 0
        self._discarding = False
        self._object = bytearray()  # an indented object so far
        self._object_offset = self._depth = 0
        self._in_array = False

    def feed(self, data: bytes) -> list[Record]:
        records: list[Record] = []
        lines = BytesIO(data).readlines()
        tail = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        if lines and self._discarding:
            self._offset += len(lines.pop(0))
            self._discarding = False
        elif lines and self._partial:
            self._hold(lines.pop(0), records)
            self._discarding = False
            if self._partial:
                lines.insert(0, self._take_partial())
        offset = self._offset
        for line in lines:
            if line[0] == _OPEN_BRACE and line[-2] == _CLOSE_BRACE and not self._object:
                records.append((offset, line))
            else:
                self._odd_line(offset, line, records)
            offset += len(line)
        self._offset = offset
        if self._discarding:
            self._offset += len(tail)
        elif tail:
            self._hold(tail, records)
        return records

    def settle(self, final: bool) -> list[Record]:
        """What can be taken at the end of the data although no newline follows.

        Whole JSON is taken at once, text only when `final`, and unfinished JSON never: it is being written.
        """
        line = b"".join(self._partial)
        text = line.strip().removeprefix(BOM_UTF8)
        if self._object:
            ready = self._depth + _depth_change(text) <= 0 and b'"' not in _STRING.sub(b"", text)
        elif text.startswith((b"{", b"[{")):
            ready = text.endswith((b"}", b"]")) and (_is_whole(text) or (final and _ends_in_object(text)))
        else:
            ready = final
        records: list[Record] = []
        if ready and line:
            self._odd_line(self._offset, self._take_partial(), records)
            self._offset += len(line)
        return records

    def unfinished(self) -> Record | None:
        """The record that is still waiting for its end."""
        rest = bytes(self._object) + b"".join(self._partial)
        return (self._object_offset if self._object else self._offset, rest) if rest.strip() else None

    def _hold(self, piece: bytes, records: list[Record]) -> None:
        self._partial.append(piece)
        self._partial_size += len(piece)
        if self._partial_size > MAX_RECORD_BYTES:
            records.append((self._offset, Oversized(self._partial[0][:_SAMPLE_BYTES])))
            self._offset += self._partial_size
            self._partial, self._partial_size, self._discarding = [], 0, True

    def _take_partial(self) -> bytes:
        line = b"".join(self._partial)
        self._partial, self._partial_size = [], 0
        return line

    def _odd_line(self, offset: int, line: bytes, records: list[Record]) -> None:
        if line.startswith(BOM_UTF8):
            offset, line = offset + len(BOM_UTF8), line[len(BOM_UTF8) :]
        text = line.strip()
        if self._object:
            # A whole record at the margin, or prose, shows that the open object was never finished.
            whole_record = line.startswith(b'{"') and text.endswith(b"}") and _is_whole(text)
            if not text or (_CONTINUES_JSON.match(text) and not whole_record):
                self._extend(offset, line, records)
                return
            self._abandon(records)
        if not text or (self._in_array and text == b","):
            return
        if text in (b"[", b"[]") or (self._in_array and text in (b"]", b"],")):
            self._in_array = text == b"["
        elif text.startswith(b"[") and text[1:20].lstrip().startswith(b"{"):
            self._in_array = True
            self._items(offset, line, records)
        elif self._in_array and text.lstrip(b", ").startswith(b"{"):
            self._items(offset, line, records)
        elif text.startswith(b"{") and text.endswith((b"{", b"[", b",")) and _depth_change(text) > 0:
            self._begin(offset, line)
        else:
            records.append((offset, line))

    def _begin(self, offset: int, line: bytes) -> None:
        self._object, self._object_offset, self._depth = bytearray(line), offset, _depth_change(line)

    def _extend(self, offset: int, line: bytes, records: list[Record]) -> None:
        end = len(line)
        if b"}" in line:
            for token in _TOKEN.finditer(line):
                self._depth += (token[0] == b"{") - (token[0] == b"}")
                if self._depth == 0:
                    end = token.end()
                    break
        elif b"{" in line:
            self._depth += _depth_change(line)
        self._object += line[:end]
        if self._depth == 0:
            records.append((self._object_offset, bytes(self._object)))
            self._object = bytearray()
            self._items(offset + end, line[end:], records)
        elif len(self._object) > MAX_RECORD_BYTES:
            records.append((self._object_offset, Oversized(self._object[:_SAMPLE_BYTES])))
            self._object = bytearray()

    def _abandon(self, records: list[Record]) -> None:
        records.append((self._object_offset, bytes(self._object)))
        self._object = bytearray()

    def _items(self, offset: int, line: bytes, records: list[Record]) -> None:
        """The objects on one line of an array; the last may go on over further lines."""
        depth = start = 0
        for token in _TOKEN.finditer(line):
            if token[0] == b"{":
                start = start if depth else token.start()
                depth += 1
            elif token[0] == b"}" and depth:
                depth -= 1
                if not depth:
                    records.append((offset + start, line[start : token.end()]))
        if depth:
            self._begin(offset + start, line[start:])
        elif line.rstrip().endswith(b"]"):
            self._in_array = False


def _depth_change(line: bytes) -> int:
    bare = _STRING.sub(b"", line)
    return bare.count(b"{") - bare.count(b"}")


def _is_whole(text: bytes) -> bool:
    try:
        _WHOLE.decode(text)
    except RecursionError:
        return True  # whole or not, it is past reading: hand it on to be counted
    except ValueError:
        return _depth_change(text) == 0 and b'"' not in _STRING.sub(b"", text)
    return True


def _ends_in_object(text: bytes) -> bool:
    """Whether a record like the line's first was written straight after an unfinished one."""
    start = text.rfind(text[:12], 1)
    return start > 0 and text[start - 1] not in b":[," and _is_whole(text[start:])
