"""One folder for each client, with all that is known of it. They are found by themselves: no list needs an entry."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from agenteye.engine.parsing.client import Client

if TYPE_CHECKING:
    from agenteye.engine.parsing.reader import Reader

_UNKNOWN = Client(name=None, title="plain log", formats=("plain",))


@cache
def _packages() -> dict[Client, str]:
    modules = (importlib.import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__))
    return {module.CLIENT: module.__name__ for module in modules if hasattr(module, "CLIENT")}


def all_clients() -> tuple[Client, ...]:
    return tuple(_packages())


@cache
def client_of(log_format: str | None) -> Client:
    return next((client for client in _packages() if log_format in client.formats), _UNKNOWN)


@cache
def all_readers() -> "tuple[type[Reader], ...]":
    return tuple(
        reader for info in pkgutil.walk_packages(__path__, f"{__name__}.") for reader in _readers_in(info.name)
    )


def _readers_in(name: str) -> "Iterator[type[Reader]]":
    import inspect

    from agenteye.engine.parsing.reader import Reader

    for member in vars(importlib.import_module(name)).values():
        own = isinstance(member, type) and member.__module__ == name
        if own and issubclass(member, Reader) and not inspect.isabstract(member):
            yield member
