"""What a call costs. Rates are picodollars a token, so the arithmetic is in whole numbers."""

import os
import re
from functools import cache, cached_property, lru_cache

import msgspec
from msgspec import Struct
from xxhash import xxh3_64

from agenteye.engine.config import Config, Price
from agenteye.engine.errors import UsageError
from agenteye.engine.model import PICO, Entry, Usage

# Decorations that leave the model the same: a maker's prefix, a snapshot's date, a context marker.
_MAKER = re.compile(r"^(?:anthropic|openai|google|gemini|models|x-ai|xai|deepseek|mistral|mistralai)[/:]")
_SNAPSHOT = re.compile(r"(?:[-@]20\d\d-?\d\d-?\d\d(?:-v\d:\d)?|-latest)$")


class Rates(Struct, array_like=True, frozen=True):
    # They hold for the whole of a request whose prompt is larger than this.
    above: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int


class _Period(Struct, frozen=True):
    tiers: list[Rates]
    web_search: int = 0
    since: float = 0
    # Seconds of the UTC day, for off-peak prices.
    hours: tuple[int, int] | None = None


def _within(hours: tuple[int, int], at: float) -> bool:
    (start, end), second = hours, at % 86_400
    return start <= second < end if start < end else second >= start or second < end


class _Model(Struct, frozen=True):
    names: list[str]
    periods: list[_Period]
    provider: str | None = None
    window: int | None = None


class Table(Struct, frozen=True):
    date: str
    source: str
    models: list[_Model]


@cache
def bundled_table() -> Table:
    with open(os.path.join(os.path.dirname(__file__), "prices.json"), "rb") as file:
        return msgspec.json.decode(file.read(), type=Table)


class Prices:
    """The user's prices and aliases, then the bundled table. A name matches exactly or not at all."""

    def __init__(self, config: Config) -> None:
        self._settings = msgspec.json.encode([config.prices, config.aliases], order="sorted")
        self._own = {name.lower(): _own_model(price) for name, price in config.prices.items()}
        self._aliases = {name.lower(): target for name, target in config.aliases.items()}
        self._model = lru_cache(1024)(self._look_up)
        for name, target in config.aliases.items():
            if self._find(target) is None:
                raise UsageError(f"the alias {name!r} points to {target!r}, which has no price")

    @cached_property
    def _bundled(self) -> dict[str, _Model]:
        return {name: model for model in bundled_table().models for name in model.names}

    @cached_property
    def stamp(self) -> str:
        """Changes whenever a rate in force does. It loads no table."""
        digest, folder = xxh3_64(self._settings), os.path.dirname(__file__)
        for name in sorted(name for name in os.listdir(folder) if name.startswith("price")):
            with open(os.path.join(folder, name), "rb") as file:
                digest.update(file.read())
        return digest.hexdigest()

    def charge(self, entry: Entry) -> None:
        """Sets its cost: what the log says was charged, else the table's price, else the client's own."""
        entry.client_priced = 0
        if entry.reported >= 0:
            entry.cost = entry.reported
        elif entry.metered and (cost := self.cost(entry.model, entry.at, entry, bool(entry.summed))) is not None:
            entry.cost = float(cost)
        else:
            entry.cost, entry.client_priced = entry.client_cost, int(entry.client_cost >= 0)

    def rates(self, model: str | None, at: float, prompt: int = 0, variant: str | None = None) -> Rates | None:
        period = self._period(model or "", at)
        return _tier(period, prompt) if period else None

    def cost(
        self, model: str, at: float, tokens: Usage | Entry, summed: bool = False, variant: str | None = None
    ) -> int | None:
        """In picodollars. A sum over several calls is charged at the base tier."""
        period = self._period(model, at)
        if period is None:
            return None
        rates = period.tiers[0]
        if len(period.tiers) > 1:
            rates = _tier(period, 0 if summed else tokens.input + tokens.cache_read + tokens.cache_write)
        return (
            tokens.input * rates.input
            + tokens.cache_read * rates.cache_read
            + (tokens.cache_write - tokens.cache_write_1h) * rates.cache_write
            + tokens.cache_write_1h * rates.cache_write_1h
            + tokens.output * rates.output
            + tokens.web_searches * period.web_search
        )

    def context_window(self, name: str | None) -> int | None:
        """None where it is in doubt: a model with a price for prompts past its window has a larger one too."""
        model = self._model(name or "")
        if model is None or model.window is None or model.periods[-1].tiers[-1].above >= model.window:
            return None
        return model.window

    def _period(self, name: str, at: float) -> _Period | None:
        model = self._model(name)
        if model is None:
            return None
        if len(model.periods) > 1:
            for period in reversed(model.periods):
                if at >= period.since and (period.hours is None or _within(period.hours, at)):
                    return period
        return model.periods[0]

    def _look_up(self, name: str) -> _Model | None:
        alias = next((self._aliases[spelt] for spelt in _spellings(name) if spelt in self._aliases), None)
        return self._own.get(name.lower()) or self._find(alias or name)

    def _find(self, name: str) -> _Model | None:
        tables = (self._own, self._bundled)
        return next((table[spelt] for table in tables for spelt in _spellings(name) if spelt in table), None)


def _spellings(name: str) -> tuple[str, ...]:
    bare = _MAKER.sub("", name.lower()).removesuffix("[1m]")
    return name.lower(), bare, _SNAPSHOT.sub("", bare)


def _tier(period: _Period, prompt: int) -> Rates:
    chosen = period.tiers[0]
    for rates in period.tiers:
        if prompt > rates.above:
            chosen = rates
    return chosen


def _own_model(price: Price) -> _Model:
    """A cache rate that the user leaves out is the input rate."""
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    hour = write if price.cache_write_1h is None else price.cache_write_1h
    rates = (round(usd * PICO / price.per) for usd in (price.input, read, write, hour, price.output))
    return _Model([], [_Period([Rates(-1, *rates)])], window=price.context_window)
