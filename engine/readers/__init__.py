"""One module for each log format. They are found by themselves: no list needs a new entry."""

import importlib
import inspect
import pkgutil
from functools import cache

from agenteye.engine.records.reader import Reader


@cache
def all_readers() -> tuple[type[Reader], ...]:
    found: list[type[Reader]] = []
    for info in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{info.name}")
        for member in vars(module).values():
            own = isinstance(member, type) and member.__module__ == module.__name__
            if own and issubclass(member, Reader) and not inspect.isabstract(member):
                found.append(member)
    return tuple(found)
