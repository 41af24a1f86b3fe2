"""Takes a log line apart: time, level, source and message, from the layouts that programs commonly use."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from agenteye.engine.model import Level
from agenteye.engine.records.previews import text_of
from agenteye.engine.timestamps import parse_time

_LEVELS: dict[str, Level] = {
    **dict.fromkeys(("trace", "debug", "dbg", "verbose"), "debug"),
    **dict.fromkeys(("info", "inf", "notice", "information", "success"), "info"),
    **dict.fromkeys(("warn", "warning", "wrn"), "warning"),
    **dict.fromkeys(("error", "err", "severe", "exception"), "error"),
    **dict.fromkeys(("fatal", "critical", "crit", "panic", "emerg", "emergency", "alert"), "fatal"),
}
_SYSLOG_LEVELS: tuple[Level, ...] = ("fatal", "fatal", "fatal", "error", "warning", "info", "info", "debug")
_NUMBERED_LEVELS: tuple[Level, ...] = ("debug", "debug", "debug", "info", "warning", "error", "fatal")
_GLOG_LEVELS: dict[str, Level] = {"I": "info", "W": "warning", "E": "error", "F": "fatal"}
_TIME_KEYS = ("timestamp", "time", "ts", "@timestamp", "asctime", "datetime", "date", "t")
_LEVEL_KEYS = ("level", "severity", "levelname", "lvl", "log.level", "loglevel")
_SOURCE_KEYS = ("source", "component", "logger", "logger_name", "target", "name", "module", "caller")
_MESSAGE_KEYS = ("message", "msg", "event", "@message")
_TRACE_KEYS = ("error", "err", "exception", "exc_info", "stack", "stacktrace", "stack_trace", "traceback")

_NAMES = "|".join(sorted(_LEVELS, key=len, reverse=True))
_PRIORITY = re.compile(r"<(\d{1,3})>(?:1 )?")
_ISO_TIME = re.compile(
    r"\[?(\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?: ?(?:Z|UTC|[+-]\d\d:?\d\d)\b)?)(?:\]:?|:)?"
)
_SYSLOG_TIME = re.compile(r"([A-Z][a-z]{2}) {1,2}(\d{1,2}) (\d\d:\d\d:\d\d)(?:\.\d+)?")
_GLOG = re.compile(r"([IWEF])(\d\d)(\d\d) (\d\d:\d\d:\d\d)\.\d+ +\d+ (\S+)\] ")
_SYSLOG_ORIGIN = re.compile(r" +\S+ ([\w./-]+)(?:\[\d+\])?: | +\S+ (\S+) \S+ \S+ (?:-|\[.*?\]) ")
_SEPARATOR = r"[\s|:-]*"
# A bare level word counts in capitals only; in brackets or before a colon, in any case.
_LEVEL_FIELD = re.compile(
    rf"{_SEPARATOR}(?:(?P<source>[\w.:/-]+|\[[^\]]{{1,60}}\])\s[\s|:-]*)??"
    rf"(?:[\[<(]\s*(?P<boxed>(?i:{_NAMES}))\s*[\]>)]|(?P<bare>{_NAMES.upper()})(?![\w\[.=/])){_SEPARATOR}"
)
_SOURCE_FIELD = re.compile(r"\[([\w.:/ -]{1,60})\]:?\s+|(\w+(?:(?:\.|::)[\w<>:]+)+|root)(?::\s|\]|\s+[-|]\s)\s*")
_BASIC_CONFIG = re.compile(rf"({_NAMES.upper()}):([\w.]+):(?!\s)")
_LOGFMT_PAIR = re.compile(r'([\w.@-]+)=("(?:[^"\\]|\\.)*"|\S*)')
_SPOKEN_LEVEL = re.compile(
    rf"(?i:(?:\S+:\d+(?::\d+)?: |[\w.-]+: )?(?P<level>fatal error|{_NAMES})(?:\[\w+\]| [A-Z]+\d+)?:)"
    r"|(?P<fatal>thread '.*' panicked|Segmentation fault|Out of memory)"
    r"|(?P<error>Traceback \(most recent|[\w.]*(?:Error|Exception)(?::|$)|Exception in thread|npm ERR!|FAILED )"
)


class LogLine(NamedTuple):
    at: float | None
    level: Level | None
    source: str | None
    message: str

    @property
    def structured(self) -> bool:
        return self.at is not None or self.level is not None


def level_named(name: object) -> Level | None:
    """A level from its name in any case, or from its number in syslog (0 to 7) or pino (10 to 60)."""
    if isinstance(name, int) and name >= 0:
        return _SYSLOG_LEVELS[name] if name < 8 else _NUMBERED_LEVELS[min(name // 10, 6)]
    return _LEVELS.get(name.strip().lower()) if isinstance(name, str) else None


def parse_fields(fields: dict[str, Any]) -> LogLine | None:
    """A JSON or logfmt record, if it has a message."""
    nested = fields.get("fields")
    fields = {key.lower(): value for key, value in {**(nested if isinstance(nested, dict) else {}), **fields}.items()}

    def first(keys: tuple[str, ...]) -> Any:
        return next((fields[key] for key in keys if fields.get(key) is not None), None)

    message, source, trace = first(_MESSAGE_KEYS), first(_SOURCE_KEYS), first(_TRACE_KEYS)
    if not isinstance(message, str):
        return None
    if isinstance(trace, dict):
        trace = trace.get("stack") or trace.get("message")
    if trace and isinstance(trace, str):
        message += f"\n{trace}" if "\n" in trace else f": {trace}"
    at = parse_time(first(_TIME_KEYS), None)
    return LogLine(at, level_named(first(_LEVEL_KEYS)), None if source is None else text_of(source), message)


def parse_line(line: str, written_at: float) -> LogLine:
    """`written_at` is when the file was last written, which dates a layout that has no year."""
    if "=" in line[:24] and _LOGFMT_PAIR.match(line):
        pairs = _LOGFMT_PAIR.findall(line[:8000])
        fields = {key: value[1:-1].replace('\\"', '"') if value[:1] == '"' else value for key, value in pairs}
        parsed = parse_fields(fields) or parse_fields({**fields, "message": line})
        if parsed and parsed.structured:
            return parsed
    if glog := _GLOG.match(line):
        at = _in_latest_year(f"{glog[2]} {glog[3]} {glog[4]}", "%m %d %H:%M:%S", written_at)
        return LogLine(at, _GLOG_LEVELS[glog[1]], glog[5], line[glog.end() :])
    if basic := _BASIC_CONFIG.match(line):
        return LogLine(None, level_named(basic[1]), basic[2], line[basic.end() :])
    at, level, source, rest = _parse_head(line, written_at)
    field = _LEVEL_FIELD.match(rest, 0, 200)
    # In prose ("no ERROR was seen") the word before a level is no logger's name.
    if field and (at is not None or not field["source"] or field["boxed"]):
        level, rest = level_named(field["boxed"] or field["bare"]), rest[field.end() :]
        source = (field["source"] or "").strip("[]:") or source
    if at is None and level and (late := _ISO_TIME.match(rest)):
        at, rest = parse_time(late[1], None), rest[late.end() :].lstrip()
    if level and source is None and (origin := _SOURCE_FIELD.match(rest, 0, 200)):
        source, rest = origin[1] or origin[2], rest[origin.end() :]
    rest = rest.lstrip(" |-") if at is not None else rest
    return LogLine(at, level or spoken_level(rest), source, rest or line)


def spoken_level(message: str) -> Level | None:
    """The level that a message announces by how it begins. Merely mentioning errors announces none."""
    spoken = _SPOKEN_LEVEL.match(message, 0, 300)
    if spoken is None:
        return None
    if spoken["level"]:
        # git and compilers say "fatal" of everyday failures.
        return "error" if spoken["level"].startswith("fatal") else level_named(spoken["level"].split()[0])
    return "fatal" if spoken["fatal"] else "error"


def _parse_head(line: str, written_at: float) -> LogLine:
    level = at = None
    if priority := _PRIORITY.match(line):
        level, line = _SYSLOG_LEVELS[int(priority[1]) % 8], line[priority.end() :]
    if stamp := _ISO_TIME.match(line):
        at = parse_time(stamp[1], None)
    elif stamp := _SYSLOG_TIME.match(line):
        at = _in_latest_year(" ".join(stamp.groups()), "%b %d %H:%M:%S", written_at)
    if stamp is None or at is None:
        return LogLine(None, level, None, line)
    rest = line[stamp.end() :]
    origin = _SYSLOG_ORIGIN.match(rest, 0, 400)
    if origin and (priority or origin[1]) and not _LEVEL_FIELD.match(rest, 0, 200):
        return LogLine(at, level, origin[1] or origin[2], rest[origin.end() :])
    return LogLine(at, level, None, rest)


def _in_latest_year(text: str, layout: str, written_at: float) -> float | None:
    year = datetime.fromtimestamp(written_at).year
    for candidate in (year, year - 1):
        try:
            at = datetime.strptime(f"{candidate} {text}", f"%Y {layout}").timestamp()
        except ValueError:
            continue
        if at <= written_at + 86_400:
            return at
    return None
