"""`Span.variant`: what besides its model and tokens decides a call's price, as `key=value` pairs in one string."""

import re
from functools import lru_cache

# What logs write where the list price holds.
_ORDINARY = frozenset(
    {"", "standard", "normal", "default", "auto", "global", "not_available", "on_demand", "unspecified"}
)
_WORD = re.compile(r"[a-z0-9_./-]{1,32}")


@lru_cache(256)
def variant_of(
    *, speed: str | None = None, tier: str | None = None, region: str | None = None, provider: str | None = None
) -> str | None:
    """Takes the values as they were logged; None for an ordinary call.

    `speed` is such as "fast", `tier` a service tier such as "priority", "flex" or "batch", and `region` where the
    inference was held to, such as "us". `provider` is who sold the call, for a client that can use many.
    """
    given = {"provider": provider, "region": region, "speed": speed, "tier": tier}
    words = {key: value.lower() for key, value in given.items() if value}
    pairs = (f"{key}={word}" for key, word in words.items() if word not in _ORDINARY and _WORD.fullmatch(word))
    return ",".join(pairs) or None


def parts_of(variant: str | None) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in (variant or "").split(","))
    return {key: value for key, _, value in pairs if value}
