"""Any other log, and the text that stands between another format's records."""

import re
from typing import Any

from agenteye.engine.model import Note
from agenteye.engine.records.collector import NOTE_CHARS, Collector
from agenteye.engine.records.layouts import LogLine, parse_fields, parse_line
from agenteye.engine.redact import without_styles

_TRACE_LINE = re.compile(
    r"\s|Traceback \(most recent|Caused by|During handling of|The above exception|stack backtrace:|note: "
    r"|goroutine \d+ \[|\d* *\||[\w./*()-]+\(.*\)$"
)
_RAISED = re.compile(r"[\w.$]*(?:Error|Exception|Exit|Interrupt)\b")


class PlainLog:
    """Turns lines into notes. A stack trace joins the line above it; a line that fits nothing is kept as is."""

    def __init__(self, out: Collector) -> None:
        self._out = out
        self._last: Note | None = None
        self._in_traceback = False
        self._clock: float | None = None

    def parse(self, line: str, fields: dict[str, Any] | None) -> LogLine:
        line = without_styles(line).rstrip()
        if fields is not None:
            return parse_fields(fields) or LogLine(None, None, None, line)
        return parse_line(line, self._out.file_time)

    def feed(self, line: str, fields: dict[str, Any] | None, task: str | None, own_task: bool) -> None:
        """`fields` is the line as a JSON object, if it is one. `own_task` means the log is the whole task."""
        if not self._out.detailed or (fields is None and self._continues(without_styles(line).rstrip())):
            return
        parsed = self.parse(line, fields)
        note = self._last = self._out.note(task, parsed.at, parsed.level or "info", parsed.message)
        self._in_traceback = parsed.message.startswith("Traceback (")
        self._clock = parsed.at or self._clock
        note.source, note.at = parsed.source, self._clock or self._out.file_time
        if own_task and task:
            update = self._out.task(task)
            update.saw(note.at)
            update.name, update.passive = task.rpartition("/")[2], True
            update.become("failed" if note.level == "fatal" else "working", note.at, parsed.message, True)

    def _continues(self, line: str) -> bool:
        last = self._last
        if last is None:
            return False
        failing = last.level in ("warning", "error", "fatal")
        opens = line.startswith("Traceback (")
        closes = self._in_traceback and not line[:1].isspace() and not opens
        if not (closes or (failing and (_TRACE_LINE.match(line) or _RAISED.match(line)))):
            return False
        if not self._in_traceback and not opens and parse_line(line.lstrip(), 0).at is not None:
            return False
        if closes and not _RAISED.match(line) and parse_line(line, 0).structured:
            return False
        if "\n" in last.text and not self._in_traceback and _RAISED.match(line):
            return False  # a new failure, not the end of this one
        self._in_traceback = opens or (self._in_traceback and not closes)
        if closes and last.text.startswith("Traceback ("):
            last.text = f"{line}\n{last.text}"  # what was raised says more than "Traceback"
        elif len(last.text) < NOTE_CHARS:
            last.text += f"\n{line}"
        if last.place:
            file, offset, length = self._out.place
            if file == last.place[0]:
                last.place = (file, last.place[1], offset + length - last.place[1])
        self._out.amend(last)
        return True
