"""The rates in force and where they come from, as plain data. Rates are US dollars per million tokens."""

from datetime import UTC, datetime
from typing import Any

from agenteye.engine.ledger.price_names import MAKERS, Found
from agenteye.engine.ledger.price_table import Period
from agenteye.engine.ledger.prices import OWN, Prices
from agenteye.engine.model import PICO

KINDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_PER = 1_000_000


def price_list(prices: Prices, name: str | None, now: float) -> dict[str, Any]:
    """Of one model; or of the user's own and the makers'."""
    if name is None:
        own = [Found(OWN, model) for model in prices.own.values()]
        listed = [Found(maker, model) for maker in MAKERS for model in prices.tables.of(maker).models]
        # A model that the user has priced is listed once, at their price.
        in_force = [found for found in listed if (prices.find(found.model.id) or found).seller != OWN]
        models = [_described(prices, found, found.model.id, now) for found in own + in_force]
    else:
        found = prices.find(name)
        models = [_described(prices, found, name, now)] if found else []
    return {"version": 1, "table": prices.tables.label, "per": _PER, "models": models}


def _described(prices: Prices, found: Found, name: str, now: float) -> dict[str, Any]:
    model = found.model
    factor = model.regions.get(found.region or "", 1)
    periods = [period.times(factor) for period in model.periods]
    current = next((period for period in reversed(periods) if period.holds(now)), periods[0])
    windows = prices.windows(name)
    return {
        "model": model.id,
        "seller": found.seller,
        "origin": model.origins[0],
        "filled_from": model.origins[1:],
        **{kind: _usd(getattr(current.tiers[0], kind)) for kind in KINDS},
        "web_search_usd": current.web_search / PICO,
        "context_window": windows[0] if windows else None,
        "larger_context_window": windows[-1] if len(windows) > 1 else None,
        "regions": {} if found.region else model.regions,
        "rates": [
            row
            for variant, its in ((None, model.periods), *model.variants.items())
            for period in its
            for row in _rows(variant, period.times(factor))
        ],
    }


def _rows(variant: str | None, period: Period) -> list[dict[str, Any]]:
    since = datetime.fromtimestamp(period.since, UTC).date().isoformat() if period.since else None
    hours = "-".join(f"{second // 3600:02}:{second // 60 % 60:02}" for second in period.hours or ()) or None
    return [
        {"variant": variant, "since": since, "hours_utc": hours, "above_tokens": max(rates.above, 0)}
        | {kind: _usd(getattr(rates, kind)) for kind in KINDS}
        for rates in period.tiers
    ]


def _usd(picodollars_a_token: int) -> float:
    return picodollars_a_token * _PER / PICO
