"""The words by which a piece of text can be recognised in another."""

import re
from collections.abc import Iterator
from typing import Any

from agenteye.engine.parsing.previews import unwrapped

# Of a longer text only the start is compared.
MAX_CHARS = 1_000_000
_WORD = re.compile(r"\w+(?:-\w+)*")


def words_in(text: str) -> set[str]:
    """Spelt so that `OrderItem`, `order_item` and `order-item` are one word."""
    return {word.replace("_", "").replace("-", "") for word in set(_WORD.findall(text[:MAX_CHARS].lower()))}


def leaves(value: Any) -> Iterator[tuple[str, str | float]]:
    """Every string and number in a JSON value, each with the key that it stands under."""
    pending = [("", unwrapped(value))]
    while pending:
        key, item = pending.pop()
        if isinstance(item, dict):
            pending += reversed(item.items())
        elif isinstance(item, list):
            pending += [(key, inner) for inner in reversed(item)]
        elif item is not None and not isinstance(item, bool):
            yield key, item


def text_in(value: Any) -> str:
    """A JSON value's content without its keys and escapes."""
    return "\n".join(str(leaf) for _, leaf in leaves(value))
