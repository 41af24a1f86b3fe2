"""The lines that the made-up agents write, each with its file and its time."""

import json
from typing import Any, NamedTuple

from agenteye.engine.timestamps import iso

Record = dict[str, Any]
SONNET, HAIKU, OPUS = "claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-6"
LASTS_SECONDS = 90


class Line(NamedTuple):
    at: float
    path: str
    data: bytes


class Script:
    """Its authors count in seconds from the start. What lies before it is not sped up."""

    def __init__(self, start: float, speed: float) -> None:
        self.start, self._speed = start, speed
        self.lines: list[Line] = []

    def time_of(self, seconds: float) -> float:
        return self.start + (seconds / self._speed if seconds > 0 else seconds)

    def stamp(self, seconds: float) -> str | None:
        return iso(self.time_of(seconds))

    def write(self, path: str, seconds: float, record: Record) -> None:
        self.lines.append(Line(self.time_of(seconds), path, json.dumps(record).encode() + b"\n"))
