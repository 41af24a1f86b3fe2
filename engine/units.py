"""Numbers as people like to read them. An unknown figure is a question mark, never a zero."""

from datetime import datetime, tzinfo

UNKNOWN = "?"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 10 else age(seconds)


def age(seconds: float) -> str:
    """A duration for a ticking clock, which shows no fraction of a second."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, days = minutes // 60, minutes // 1440
    if days:
        return f"{days}d{hours % 24:02}h" if days < 100 else f"{days}d"
    if hours:
        return f"{hours}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def count(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    if number < 1000:
        return f"{number:.0f}"
    for suffix in "kMBT":
        number /= 1000
        if number < 999.5 or suffix == "T":
            break
    return f"{number:.1f}{suffix}" if number < 99.95 else f"{number:.0f}{suffix}"


def dollars(usd: float | None, floor: bool = False, estimate: bool = False) -> str:
    """`floor` marks a sum that leaves unpriced calls out, and `estimate` one that is not exact."""
    if usd is None:
        return UNKNOWN
    if 0 < usd < 0.00005:
        return "<$0.0001"
    digits = 2 if usd >= 0.995 or usd == 0 else 3 if usd >= 0.00995 else 4
    return f"{'≥' if floor else ''}{'~' if estimate else ''}${usd:,.{digits}f}"


def clock(at: float | None, zone: tzinfo | None, layout: str = "%H:%M:%S") -> str:
    return UNKNOWN if at is None else datetime.fromtimestamp(at, zone).strftime(layout)


def clock_or_date(at: float, zone: tzinfo | None, now: float) -> str:
    """Eight cells at most. A bare time of day would pass for today's."""
    return clock(at, zone, "%H:%M:%S" if now - at < 20 * 3600 else "%y-%m-%d")


def clock_ahead(at: float, zone: tzinfo | None, now: float) -> str:
    """To the minute, and with its day unless it is near."""
    return clock(at, zone, "%H:%M" if abs(at - now) < 20 * 3600 else "%Y-%m-%d %H:%M")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
