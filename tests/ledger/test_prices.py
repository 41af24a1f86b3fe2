"""The bundled table against genai-prices itself, and the user's own prices."""

import random
from datetime import UTC, datetime

import pytest
from genai_prices import Usage as OracleUsage
from genai_prices import calc_price

from agenteye.engine.config import Config, Price
from agenteye.engine.errors import UsageError
from agenteye.engine.ledger.prices import Prices, bundled_table
from agenteye.engine.model import PICO, Usage
from tests.support import T0

HOUSE = Price(per=1000, input=0.003, output=0.015)


def usd(model, usage, at=T0, **settings):
    cost = Prices(Config(**settings)).cost(model, at, usage)
    return None if cost is None else cost / PICO


def test_every_name_costs_what_the_oracle_says():
    rng, prices = random.Random(1), Prices(Config())
    for model in bundled_table().models:
        for name in model.names:
            scale = rng.choice((1000, 90_000, 400_000))
            fresh, read, written, output = (rng.randrange(scale) for _ in range(4))
            usage = Usage(fresh, read, written, rng.randint(0, written), output)
            at = rng.uniform(1.73e9, 1.81e9)
            asked = OracleUsage(
                input_tokens=usage.prompt,
                cache_read_tokens=read,
                cache_write_tokens=written,
                cache_write_1h_tokens=usage.cache_write_1h,
                output_tokens=output,
            )
            moment = datetime.fromtimestamp(at, UTC)
            expected = calc_price(asked, name, provider_id=model.provider, genai_request_timestamp=moment).total_price
            assert prices.cost(name, at, usage) / PICO == pytest.approx(float(expected), rel=1e-5), name


@pytest.mark.parametrize("name", ["claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4-5", "Claude-Sonnet-4-5[1m]"])
def test_dates_and_prefixes_leave_the_model_the_same(name):
    assert usd(name, Usage(input=100_000)) == 0.3


@pytest.mark.parametrize("name", ["claude-sonnet-4-5-turbo", "my-gpt-4o", "gpt-4o-distilled", "claude-sonnet-4-55", ""])
def test_a_look_alike_is_unpriced(name):
    assert usd(name, Usage(input=1000)) is None


def test_the_long_context_rate_holds_for_the_whole_request():
    at_the_line = Usage(input=1000, cache_read=199_000, output=1000)
    past_it = Usage(input=1001, cache_read=199_000, output=1000)
    assert usd("claude-sonnet-4-5", at_the_line) == pytest.approx((1000 * 3 + 199_000 * 0.3 + 1000 * 15) / 1e6)
    assert usd("claude-sonnet-4-5", past_it) == pytest.approx((1001 * 6 + 199_000 * 0.6 + 1000 * 22.5) / 1e6)


def test_the_users_prices_and_aliases_win():
    settings = {"prices": {"gpt-4o": HOUSE}, "aliases": {"relay": "gpt-4o", "smart": "claude-haiku-4-5"}}
    usage = Usage(input=41_000, output=6000)
    assert usd("gpt-4o-2024-08-06", usage, **settings) == usd("relay", usage, **settings) == 0.213
    assert usd("smart", usage, **settings) == 0.071


def test_an_alias_to_nothing_is_refused():
    with pytest.raises(UsageError, match="nowhere"):
        Prices(Config(aliases={"relay": "nowhere"}))


def test_a_window_is_unknown_where_the_model_has_two():
    prices = Prices(Config())
    assert (prices.context_window("gpt-4o"), prices.context_window("claude-sonnet-4-5")) == (128_000, None)
