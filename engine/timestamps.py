"""Reads times as logs and people write them."""

import re
import time
from datetime import UTC, date, datetime, timedelta, tzinfo

from agenteye.engine.errors import UsageError

_LATEST = 7_258_118_400  # the year 2200: anything later is a damaged field
_MAX_TIME_CHARS = 100
# Each brings a usual spelling closer to ISO 8601 or to RFC 2822.
_RESPELLINGS = (
    (r" ?(?:\[[\w/+-]+\]|\([\w ]+\))$", ""),  # a zone's name after the offset, from Java and JavaScript
    (r"(?<=[+-]\d{4}) [A-Z]{3,5}(?: M=.*)?$", ""),  # Go
    (r" ?(?:UTC|GMT|Z)$", " +0000"),
    (r" ?(?:UTC|GMT)(?=[+-])", " "),
    (r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-"),
    (r"^(\d{4}-.*\d) (?=[+-]\d\d:?\d\d$)", r"\1"),
    (r"^(\d\d)/([A-Z]{3})/(\d{4})[: ]", r"\1 \2 \3 "),  # web servers
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_time(value: object, naive_zone: tzinfo | None = UTC) -> float | None:
    """Unix seconds from ISO 8601 and its relatives, or from an epoch in seconds down to nanoseconds.

    A time with no zone is taken to be in `naive_zone`; `None` there means this machine's.
    """
    if isinstance(value, str):
        if value[-1:] == "Z" and value[:2] == "20" and value[10:11] == "T":  # by far the commonest spelling
            try:
                return datetime.fromisoformat(value).timestamp()
            except ValueError:
                pass
        moment = _parse_text(value)
        if moment is not None:
            try:
                seconds = (moment if moment.tzinfo else moment.replace(tzinfo=naive_zone)).timestamp()
            except (ValueError, OverflowError, OSError):
                return None
            return seconds if 0 <= seconds < _LATEST else None
        try:
            value = float(value)
        except ValueError:
            return None
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e20:
        for scale in (1, 10**3, 10**6, 10**9):
            if value < _LATEST * scale:
                return value / scale
    return None


def _parse_text(text: str) -> datetime | None:
    try:
        # Digits alone are an epoch, though some runs of them would pass as a compact date.
        return None if text.isdigit() or text[9:11].endswith(".") else datetime.fromisoformat(text)
    except ValueError:
        if len(text) > _MAX_TIME_CHARS or ":" not in text:
            return None
    tidy = text.strip().upper()
    for pattern, replacement in _RESPELLINGS:
        tidy = re.sub(pattern, replacement, tidy)
    try:
        return datetime.fromisoformat(tidy)
    except ValueError:
        from email.utils import parsedate_to_datetime

        try:
            moment = parsedate_to_datetime(tidy)
        except (ValueError, OverflowError, IndexError):
            return None
    if half := re.search(r" ([AP])M\b", tidy):
        return None if moment.hour > 12 else moment.replace(hour=moment.hour % 12 + 12 * (half[1] == "P"))
    return moment


def day_of(at: float, zone: tzinfo | None) -> str:
    return datetime.fromtimestamp(at, zone).date().isoformat()


def offset_at(zone: tzinfo | None, at: float) -> int:
    """How many seconds the zone is then ahead of UTC."""
    offset = datetime.fromtimestamp(at, zone).utcoffset()
    return time.localtime(at).tm_gmtoff if offset is None else int(offset.total_seconds())


def iso(at: float | None) -> str | None:
    if at is None:
        return None
    return datetime.fromtimestamp(round(at, 3), UTC).isoformat("T", "milliseconds").replace("+00:00", "Z")


def parse_bound(text: str, zone: tzinfo | None, *, end: bool) -> float:
    """The value of --since or --until. A day, week or month as the `end` of a range is included whole."""
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
        return time.time() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
    try:
        day = _days_of(text, datetime.now(zone).date())[end]
        return datetime.combine(day, datetime.max.time() if end else datetime.min.time(), zone).timestamp()
    except (ValueError, OverflowError):
        moment = None if text.isdigit() and len(text) < 9 else parse_time(text, zone)
    if moment is None:
        raise UsageError(
            f"cannot read the time {text!r}: try 2026-03-01, 2026-03-01T14:00, today, monday, week, month or 6h"
        )
    return moment


def _days_of(text: str, today: date) -> tuple[date, date]:
    """The first and the last. A weekday is the latest such, which may be today."""
    word = text.lower()
    if word == "week":
        monday = today - timedelta(today.weekday())
        return monday, monday + timedelta(6)
    if word == "month" or re.fullmatch(r"\d{4}-\d\d", word):
        first = today.replace(day=1) if word == "month" else date.fromisoformat(f"{word}-01")
        return first, (first + timedelta(31)).replace(day=1) - timedelta(1)
    weekdays = ((today.weekday() - n) % 7 for n, name in enumerate(_WEEKDAYS) if word[2:] and name.startswith(word))
    ago = {"today": 0, "yesterday": 1}.get(word, next(weekdays, None))
    day = date.fromisoformat(text) if ago is None else today - timedelta(ago)
    return day, day
