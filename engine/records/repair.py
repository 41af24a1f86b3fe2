"""Second chances for JSON that the quick decoder refuses."""

import json
import re
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from agenteye.engine.records.braces import leading_objects, trailing_objects, without_trailing_commas

_SURROGATE = re.compile("[\ud800-\udfff]")


def loads(data: bytes | str | msgspec.Raw) -> Any:
    """Parses JSON, forgiving invalid UTF-8, lone surrogates, raw control codes, NaN and trailing commas."""
    try:
        return msgspec.json.decode(data)
    except ValueError:
        return msgspec.json.decode(mended(data.encode("utf-8", "replace") if isinstance(data, str) else bytes(data)))


def mended(record: bytes) -> bytes:
    """The same JSON in strict form. Raises ValueError if it is no JSON at all."""
    text = without_trailing_commas(record).decode("utf-8", "replace")
    value = json.loads(text, strict=False, parse_constant=lambda _: None)
    return _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)).encode()


class Salvage(NamedTuple):
    # With their offsets in the line.
    objects: list[tuple[int, bytes]]
    # What lies between those from the left and those from the right.
    rest: bytes


def salvage(line: bytes) -> Salvage:
    """The objects at either end of a line that is not JSON. Those further in are only parts of a torn record.

    A client that is killed in mid-write leaves half a record, and its next one follows on the same line.
    """
    trailing = list(takewhile(lambda bounds: is_json(line[slice(*bounds)]), trailing_objects(line)))[::-1]
    head = line[: trailing[0][0]] if trailing else line
    leading = list(takewhile(lambda bounds: is_json(head[slice(*bounds)]), leading_objects(head)))
    objects = [(start, line[start:end]) for start, end in leading + trailing]
    return Salvage(objects, head[leading[-1][1] if leading else 0 :].strip(b", \t\r\n" if objects else None))


def is_json(text: bytes) -> bool:
    try:
        loads(text)
    except (ValueError, RecursionError):
        return False
    return True
