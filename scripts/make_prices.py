"""Writes engine/ledger/prices.json from the installed genai-prices. Run it with the test environment."""

import datetime
import json
import re
from importlib.metadata import version
from pathlib import Path

from genai_prices import data, types

TABLE = Path(__file__).parent.parent / "engine" / "ledger" / "prices.json"
# The makers' own list prices, then Bedrock, whose ids are its own. The first to claim a name keeps it.
PROVIDERS = ("anthropic", "openai", "google", "x-ai", "deepseek", "mistral", "moonshotai", "cohere", "aws")
KINDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")


def literal_names(clause):
    """genai-prices also matches by prefix and substring. Only the names that it spells out are taken."""
    for inner in getattr(clause, "or_", ()):
        yield from literal_names(inner)
    for attribute in ("equals", "starts_with", "contains"):
        if name := getattr(clause, attribute, None):
            yield name.lower().rstrip("-@")


def rate(price, prompt):
    """Picodollars a token, for a prompt of this size."""
    if isinstance(price, types.TieredPrices):
        price = next((tier.price for tier in reversed(price.tiers) if prompt > tier.start), price.base)
    return round(price * 10**6)


def period(prices, constraint):
    listed = {kind: getattr(prices, f"{kind}_mtok") for kind in KINDS}
    if listed["input"] is None:
        return None
    listed["output"] = listed["output"] or 0
    for kind, fallback in (
        ("cache_read", "input"),
        ("cache_write", "input"),
        ("cache_write_1h", "cache_write"),
    ):
        listed[kind] = listed[fallback] if listed[kind] is None else listed[kind]
    starts = sorted({tier.start for price in listed.values() for tier in getattr(price, "tiers", ())})
    tiers = [[start, *(rate(listed[kind], start + 1) for kind in KINDS)] for start in (-1, *starts)]
    entry = {"tiers": tiers, "web_search": round((prices.web_searches_kcount or 0) * 10**9)}
    if isinstance(constraint, types.StartDateConstraint):
        entry["since"] = datetime.datetime.combine(constraint.start_date, datetime.time(), datetime.UTC).timestamp()
    elif isinstance(constraint, types.TimeOfDateConstraint):
        entry["hours"] = [time.hour * 3600 + time.minute * 60 for time in (constraint.start_time, constraint.end_time)]
    elif constraint is not None:
        return None
    return entry


def models():
    taken = set()
    for provider in (next(each for each in data.providers if each.id == name) for name in PROVIDERS):
        for model in provider.models:
            conditions = (
                model.prices if isinstance(model.prices, list) else [types.ConditionalPrice(prices=model.prices)]
            )
            periods = [period(condition.prices, condition.constraint) for condition in conditions]
            spelt = {model.id.lower(), *literal_names(model.match)} - taken
            if provider.id == "aws":  # its loose matches would claim the makers' own ids
                spelt = {name for name in spelt if re.match(r"[a-z-]+\.[a-z]", name)}
            names = sorted(name for name in spelt if provider.find_model(name) is model)
            if names and all(periods):
                taken.update(names)
                yield {
                    "names": names,
                    "provider": provider.id,
                    "window": model.context_window,
                    "periods": periods,
                }


def main():
    rows = ",\n".join(json.dumps(model, separators=(",", ":")) for model in models())
    source = f"genai-prices {version('genai-prices')} (MIT)"
    TABLE.write_text(f'{{"date":"{datetime.date.today()}","source":"{source}","models":[\n{rows}\n]}}\n')


if __name__ == "__main__":
    main()
