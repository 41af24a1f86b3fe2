"""A plan's quota as the alert, the bar and JSON tell it."""

from collections.abc import Iterable

from agenteye.engine.model import Quota
from agenteye.engine.timestamps import iso

# A reading that names neither its reset nor its window is believed for this long.
_USUAL_MINUTES = 300


def ends_at(quota: Quota) -> float:
    """When the reading stops being true, at the latest."""
    return quota.resets_at or quota.observed_at + 60 * (quota.window_minutes or _USUAL_MINUTES)


def in_force(quotas: Iterable[Quota], now: float) -> list[Quota]:
    return [quota for quota in quotas if now < ends_at(quota)]


def window_name(quota: Quota) -> str:
    """Such as "5h" or "7d"."""
    minutes = quota.window_minutes
    if not minutes:
        return "plan"
    size, unit = next(pair for pair in ((1440, "d"), (60, "h"), (1, "m")) if minutes % pair[0] == 0)
    return f"{minutes // size}{unit}"


def quota_json(quota: Quota) -> dict[str, object]:
    return {
        "client": quota.client,
        "limit": quota.limit,
        "window_minutes": quota.window_minutes,
        "used_percent": quota.used_percent,
        "resets_at": iso(quota.resets_at),
        "observed_at": iso(quota.observed_at),
    }
