"""For how long a provider keeps a prompt in its cache. The life begins anew whenever the prompt is read."""

from collections.abc import Iterable

from agenteye.engine.model import Usage

SHORT_LIFE_SECONDS, LONG_LIFE_SECONDS = 300, 3600


def life_of(usages: Iterable[Usage]) -> int | None:
    """By the latest of these calls that shows it. None if they use no cache."""
    life = None
    for usage in usages:
        if usage.cache_write or (usage.cache_read and life is None):
            life = LONG_LIFE_SECONDS if usage.cache_write_1h else SHORT_LIFE_SECONDS
    return life
