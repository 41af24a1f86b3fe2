"""Reads the end of an agent's log with its client's reader, in a time that does not grow with the log."""

import contextlib
import os
import stat

from agenteye.engine.model import Batch
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.reader import Reader
from agenteye.engine.redact import Redactor

# The last of these records, within so many bytes, are enough for a loop of the longest cycle.
MAX_RECORDS = 200
MAX_BYTES = 2 << 20
_HEADER_BYTES = 256 << 10


def read_tail(path: str, reader_type: type[Reader], redactor: Redactor, records: int = MAX_RECORDS) -> Batch:
    """With the first record, which in some formats says whose log it is."""
    out = Collector("spans", redactor)
    reader = reader_type(path, out)
    for offset, line in enumerate(_lines(path, records)):
        out.place = (0, offset, len(line))
        with contextlib.suppress(Exception):  # one damaged or unknown record must not blind the guard
            reader.feed(line)
    reader.flush()
    return out.take(0)


def _lines(path: str, records: int) -> list[bytes]:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return []
    except FileNotFoundError:
        return []
    with open(path, "rb") as file:
        header = file.readline(_HEADER_BYTES)
        start = file.seek(max(os.fstat(file.fileno()).st_size - MAX_BYTES, len(header)))
        lines = file.read(MAX_BYTES).rsplit(b"\n", records + 1)
    return [header, *lines[start > len(header) or len(lines) > records + 1 : -1]]
