"""Second chances for JSON that the quick decoder refuses."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

MAX_RESCUE_TRIES = 200
_RESCUE_BYTES = 256 << 20


def loads(data: bytes | str | msgspec.Raw) -> Any:
    """Parses JSON, forgiving invalid UTF-8, lone surrogates, raw control codes and NaN."""
    try:
        return msgspec.json.decode(data)
    except ValueError:
        return msgspec.json.decode(mended(data.encode() if isinstance(data, str) else bytes(data)))


def mended(record: bytes) -> bytes:
    """The same JSON in strict form. Raises ValueError if it is no JSON at all."""
    value = json.loads(record.decode("utf-8", "replace"), strict=False, parse_constant=lambda _: None)
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()


def whole_objects(line: bytes) -> Iterator[tuple[int, bytes]]:
    """The whole objects at either end of a damaged line, with their offsets in it.

    A client that is killed in mid-write leaves half a record, and its next one follows on the same line.
    """
    text = line.decode("latin-1").rstrip()  # one character a byte keeps the offsets true
    decoder = json.JSONDecoder(strict=False)
    tries = min(MAX_RESCUE_TRIES, _RESCUE_BYTES // (len(line) + 1))
    found: list[tuple[int, int]] = []
    position = text.find("{")
    while position >= 0 and tries > 0:
        try:
            end = decoder.raw_decode(text, position)[1]
            found.append((position, end))
        except (ValueError, RecursionError):
            end = position + 1
        position, tries = text.find("{", end), tries - 1
    # Objects elsewhere are only parts of the torn record.
    edge = len(text)
    trailing = []
    while found and not text[found[-1][1] : edge].strip():
        trailing.append(found.pop())
        edge = trailing[-1][0]
    leading = found[:1] if found and not text[: found[0][0]].strip() else []
    for start, end in (*leading, *reversed(trailing)):
        yield start, line[start:end]
