"""Reads the many records that one document holds."""

from collections.abc import Callable, Iterable

from msgspec import Raw

from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.reader import Foreign
from agenteye.engine.parsing.repair import mended


def feed_each(records: Iterable[Raw], feed: Callable[[bytes], None], out: Collector) -> None:
    """A damaged one is counted as unread, and costs none of the others."""
    for raw in records:
        record = bytes(raw)
        try:
            try:
                feed(record)
            except ValueError:
                feed(mended(record))
        except Foreign:
            continue
        except ValueError as error:
            out.unread(record, str(error))
