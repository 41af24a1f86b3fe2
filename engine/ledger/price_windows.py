"""The size of an agent's context window, by the evidence that its log gives."""

import re
from typing import NamedTuple

from agenteye.engine.ledger.price_names import LARGE_MARK
from agenteye.engine.ledger.prices import Prices
from agenteye.engine.parsing.client import Client


class ContextWindow(NamedTuple):
    tokens: int
    # The model has a larger one too, and nothing shows which is in use.
    guessed: bool = False


def window_of(prices: Prices, client: Client, model: str | None, logged: int | None, peak: int) -> ContextWindow | None:
    """`peak` is the largest prompt that the model has taken, which rules out any smaller window."""
    if logged and peak <= logged:
        return ContextWindow(logged)
    name = (model or "").lower()
    sizes = prices.windows(name)
    held = client.held_models and re.search(client.held_models, name) and not name.endswith(LARGE_MARK)
    if held and client.smaller_window and sizes and client.smaller_window < sizes[0] and name not in prices.own:
        sizes = (client.smaller_window, *sizes)
    possible = [size for size in sizes if peak <= size]
    return ContextWindow(possible[0], len(possible) > 1) if possible else None
