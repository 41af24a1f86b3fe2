"""Turns a table in the published format of genai-prices into ours."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct, field

from agenteye.engine.ledger.price_table import Model, Period, Rates, Seller

_Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_Name = Annotated[str, Meta(min_length=1, max_length=1000)]
# Our word for each of the conditions that a log can show.
_CONDITIONS = {"service_tier": "tier", "processing": "tier", "speed": "speed", "inference_geo": "region"}
# More than any real model has. They multiply, so each is held to it.
_FEW = Meta(max_length=64)


class _Tier(Struct):
    start: Annotated[int, Meta(ge=0, le=10**12)]
    price: _Dollars


class _Tiered(Struct):
    base: _Dollars
    tiers: Annotated[list[_Tier], _FEW]


class _Prices(Struct):
    input_mtok: _Dollars | _Tiered | None = None
    cache_read_mtok: _Dollars | _Tiered | None = None
    cache_write_mtok: _Dollars | _Tiered | None = None
    cache_write_1h_mtok: _Dollars | _Tiered | None = None
    output_mtok: _Dollars | _Tiered | None = None
    web_searches_kcount: _Dollars | _Tiered | None = None


class _Constraint(Struct):
    start_date: date | None = None
    start_time: time | None = None
    end_time: time | None = None

    @property
    def since(self) -> float:
        return datetime.combine(self.start_date, time(), UTC).timestamp() if self.start_date else 0

    @property
    def hours(self) -> tuple[int, int] | None:
        if self.start_time is None or self.end_time is None:
            return None
        return _second_of_day(self.start_time), _second_of_day(self.end_time)


class _Conditional(Struct):
    prices: _Prices
    constraint: _Constraint | None = None
    when: dict[str, str] = {}

    @property
    def since(self) -> float:
        return self.constraint.since if self.constraint else 0


class _Clause(Struct):
    equals: _Name | None = None
    starts_with: _Name | None = None
    ends_with: _Name | None = None
    contains: _Name | None = None
    regex: _Name | None = None
    any_of: "list[_Clause]" = field(default_factory=list, name="or")
    all_of: "list[_Clause]" = field(default_factory=list, name="and")

    def leaves(self) -> "Iterator[_Clause]":
        yield self
        for clause in self.any_of:
            yield from clause.leaves()
        # Beside a stem, a pattern only shuts out endings that our own rules do not let in.
        for clause in self.all_of:
            yield from (leaf for leaf in clause.leaves() if leaf.starts_with)


class _Model(Struct):
    id: _Name
    match: _Clause
    prices: _Prices | Annotated[list[_Conditional], _FEW]
    context_window: Annotated[int, Meta(ge=0, le=10**12)] | None = None
    price_variants: Annotated[list[_Conditional], _FEW] | None = None


class _Provider(Struct):
    id: _Name
    models: list[_Model]
    model_match: _Clause | None = None


def read_providers(published: Any, origin: str) -> dict[str, tuple[str | None, list[Model]]]:
    """Each seller's claim on names, and its models that have a price by the token. Raises ValueError."""
    listed = published.get("providers") if isinstance(published, dict) else published
    if not isinstance(listed, list):
        raise ValueError("it holds no list of providers")
    try:
        providers = msgspec.convert(listed, list[_Provider], strict=False)
        return {
            provider.id.lower(): (_claims(provider.model_match), models)
            for provider in providers
            if (models := [model for each in provider.models if (model := _model(each, origin))])
        }
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    except re.error as error:
        raise ValueError(f"{error.pattern!r} is no regular expression") from None


def packed(claims: str | None, models: list[Model]) -> Seller:
    """A line for each model, so that a change to the bundled table can be read."""
    return Seller(Raw(b"[\n" + b",\n".join(map(msgspec.json.encode, models)) + b"\n]"), claims)


def _claims(match: _Clause | None) -> str | None:
    if match is None:
        return None
    rules = [leaf.regex for leaf in match.leaves() if leaf.regex]
    for leaf in match.leaves():
        literals = {"^{}$": leaf.equals, "^{}": leaf.starts_with, "{}$": leaf.ends_with, "{}": leaf.contains}
        rules += [shape.format(re.escape(literal.lower())) for shape, literal in literals.items() if literal]
    return re.compile("|".join(rules)).pattern or None


def _model(model: _Model, origin: str) -> Model | None:
    standard = model.prices if isinstance(model.prices, list) else [_Conditional(model.prices)]
    if not standard or not all(_is_understood(each) and each.prices.input_mtok is not None for each in standard):
        return None
    leaves, own = list(model.match.leaves()), model.id.lower()
    stems = {stem.lower().rstrip("-@") for leaf in leaves if (stem := leaf.starts_with or leaf.contains)}
    names = stems | {name.lower() for leaf in leaves if (name := leaf.equals or leaf.ends_with)}
    # Ours must match the whole name, of which a pattern may leave no more than a version's digits.
    patterns = [re.compile(rf"(?:{leaf.regex})[\d-]*").pattern for leaf in leaves if leaf.regex]
    variants: dict[str, list[_Conditional]] = {}
    for variant in model.price_variants or ():
        timed = variant.constraint and variant.constraint.hours
        if variant.when and _CONDITIONS.keys() >= variant.when.keys() and _is_understood(variant) and not timed:
            pairs = sorted(f"{_CONDITIONS[key]}={value.lower()}" for key, value in variant.when.items())
            variants.setdefault(",".join(pairs), []).append(variant)
    return Model(
        own,
        [_period(each, []) for each in standard],
        [origin],
        sorted(names - {own}),
        sorted(stems),
        patterns,
        {key: _varied(standard, its) for key, its in variants.items() if key != "tier=default"},
        window=model.context_window or None,
    )


def _is_understood(conditional: _Conditional) -> bool:
    constraint = conditional.constraint
    return constraint is None or bool(constraint.start_date or constraint.hours)


def _varied(standard: list[_Conditional], variants: list[_Conditional]) -> list[Period]:
    """A variant is dated from when the table's makers checked it, so its earliest rates hold before then too."""
    starts = sorted({variant.since for variant in variants})
    periods: list[Period] = []
    for base in standard:
        for start in starts:
            over = [variant.prices for variant in variants if variant.since <= start]
            period = _period(base, over, start if start > starts[0] else 0)
            if not periods or msgspec.structs.replace(periods[-1], since=period.since) != period:
                periods.append(period)
    return periods


def _period(base: _Conditional, over: list[_Prices], since: float = 0) -> Period:
    """For each kind of token the first variant that names a rate wins. A missing cache rate is the input rate."""
    columns = zip(*(msgspec.structs.astuple(prices) for prices in (*over, base.prices)), strict=True)
    fresh, read, write, hour, output, search = (_first(*column) for column in columns)
    kinds = (fresh, _first(read, fresh), _first(write, fresh), _first(hour, write, fresh), output)
    starts = sorted({tier.start for price in kinds if isinstance(price, _Tiered) for tier in price.tiers})
    tiers = [Rates(start, *(round(_usd(price, start + 1) * 10**6) for price in kinds)) for start in (-1, *starts)]
    hours = base.constraint.hours if base.constraint else None
    return Period(tiers, round(_usd(search, 0) * 10**9), max(base.since, since), hours)


def _first(*prices: float | _Tiered | None) -> float | _Tiered | None:
    return next((price for price in prices if price is not None), None)


def _usd(price: float | _Tiered | None, prompt: int) -> float:
    if not isinstance(price, _Tiered):
        return price or 0.0
    passed = [tier for tier in price.tiers if prompt > tier.start]
    return max(passed, key=lambda tier: tier.start).price if passed else price.base


def _second_of_day(moment: time) -> int:
    return int(datetime.combine(date(2000, 1, 2), moment, moment.tzinfo or UTC).timestamp()) % 86_400
