"""Knows a text log again after it was moved, compressed or copied. Its lines have no ids but their log's name."""

import time
from dataclasses import dataclass

from agenteye.engine.bounded import Recent
from agenteye.engine.ingest.log import Log, LogFile

MAX_REMEMBERED = 20_000
# Of the files that begin with one and the same line.
_MAX_ALIKE = 8
# Two programs may log the same first line at the same time, but not in files that were made further apart than this.
_SAME_START_SECONDS = 2
_MOVE_SECONDS = 5


@dataclass(slots=True)
class _Known:
    file: LogFile
    name: str
    # Its first line had been written by then.
    since: float
    left_at: float | None = None


class Moves:
    def __init__(self) -> None:
        self._by_first: Recent[int, Recent[LogFile, _Known]] = Recent(MAX_REMEMBERED)

    def note(self, log: Log) -> None:
        for file in log.files if any(file.format == "plain" for file in log.files) else ():
            if file.first:
                alike = self._by_first.put(file.first, self._by_first.get(file.first) or Recent(_MAX_ALIKE))
                alike.put(file, alike.get(file) or _Known(file, log.name, file.info.modified))

    def note_gone(self, file: LogFile) -> None:
        if (alike := self._by_first.get(file.first)) and file in alike:
            alike[file].left_at = time.monotonic()

    def earlier_name(self, file: LogFile, log: Log) -> str:
        """Of the log that a new file's lines were read in before; else the one that its log has now."""
        alike = self._by_first.get(file.first)
        others = [known for known in reversed(alike.values()) if known.file is not file] if alike else []
        names = [known.name for known in others if known.name == log.name or _is_copy(file, known)]
        return log.name if log.name in names or not names else names[0]


def _is_copy(file: LogFile, known: _Known) -> bool:
    """They begin with the same line, which proves little unless that has a time."""
    new, old = file.info, known.file.info
    (folder, _, name), (old_folder, _, old_name) = new.path.rpartition("/"), old.path.rpartition("/")
    if folder == old_folder and name.lstrip(".").startswith(old_name.lstrip(".")):
        return True
    if file.dated and (known.left_at or new.changed - known.since > _SAME_START_SECONDS):
        return True
    if known.left_at is None or not (new.size >= old.size or file.is_compressed):
        return False
    lately = time.monotonic() - known.left_at < _MOVE_SECONDS
    return lately or new.identity == old.identity or new.modified == old.modified
