"""Copies a live value into plain JSON data, so that what happens to it later does not show."""

import math
import os
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from types import SimpleNamespace
from typing import Any

from agenteye.engine.redact import MAX_DEPTH
from agenteye.sdk.scope import as_tax

MAX_ITEMS = 100_000
MAX_CHARS = 4_000_000
_MAX_INT_BITS = 1024
# Their instances are known by their text: dates and times, numbers, ids, addresses and paths.
_TEXTUAL_MODULES = ("datetime", "decimal", "fractions", "uuid", "ipaddress")


class _Refused(Exception):
    """Holds the placeholder."""


def text_of(value: object) -> str:
    """`str`, for values whose `__str__` may be broken."""
    return value if type(value) is str else _foreign_text(value)


@as_tax
def _foreign_text(value: Any) -> str:
    try:
        return str.__str__(str(value.value if isinstance(value, Enum) else value))
    except Exception:
        return f"[not printable: {type(value).__name__}]"


def error_text(error: BaseException) -> str:
    message = text_of(error)
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def snapshot(value: object) -> tuple[Any, str | None]:
    """The copy, and the first placeholder that it holds, if any. Never raises."""
    if type(value) is str and len(value) <= MAX_CHARS:
        return value, None
    copier = _Copier()
    return copier.copy(value), copier.placeholder


class _Copier:
    __slots__ = ("_above", "_chars", "_items", "placeholder")

    def __init__(self) -> None:
        self.placeholder: str | None = None
        self._above: list[int] = []
        self._items, self._chars = MAX_ITEMS, MAX_CHARS

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            self._chars -= len(value)
            return value if self._chars >= 0 else self._cut(value)
        if value is None or kind is bool or (kind is int and value.bit_length() <= _MAX_INT_BITS):
            return value
        if kind is float:
            return value if math.isfinite(value) else repr(value)
        try:
            return self._descend(value)
        except _Refused as refusal:
            return self._instead(str(refusal))
        except Exception:
            return self._instead(f"[not copyable: {kind.__name__}]")

    def _descend(self, value: Any) -> Any:
        if id(value) in self._above:
            raise _Refused("[cycle]")
        plain = value if type(value) in (dict, list, tuple) else _plain(value)
        if type(plain) not in (dict, list, tuple):
            return self.copy(plain)
        if len(self._above) >= MAX_DEPTH:
            raise _Refused("[too deep]")
        if len(plain) > self._items:
            raise _Refused("[too large]")
        self._items -= len(plain)
        self._above.append(id(value))
        try:
            # Each container is first copied in one step, as another thread may be changing it.
            if type(plain) is dict:
                return {text_of(key): self.copy(item) for key, item in plain.copy().items()}
            return [self.copy(item) for item in tuple(plain)]
        finally:
            self._above.pop()

    def _cut(self, text: str) -> str:
        kept, self._chars = text[: self._chars + len(text)], 0
        # Half a secret would slip past redaction, so the last word goes too.
        return kept[: kept.rfind(" ") + 1] + self._instead("[too large]") if text else text

    def _instead(self, placeholder: str) -> str:
        self.placeholder = self.placeholder or placeholder
        return placeholder


@as_tax
def _plain(value: Any) -> Any:
    """One level of a value as built-in types. Nothing is iterated that could be used up."""
    kind = type(value)
    if isinstance(value, Enum):
        return _foreign_text(value) if type(value.value) not in (int, float) else value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float) and abs(value) < 2**_MAX_INT_BITS:
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return str(value, "utf-8")
    if isinstance(value, BaseException):
        return error_text(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if kind.__module__ in _TEXTUAL_MODULES:
        return value.isoformat() if hasattr(value, "isoformat") else str(value)
    if isinstance(value, Mapping | Sequence | Set):
        if len(value) > MAX_ITEMS:
            raise _Refused("[too large]")
        return dict(value) if isinstance(value, Mapping) else list(value)
    if isinstance(value, SimpleNamespace):
        return vars(value)
    return _fields(value)


def _fields(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
    if hasattr(kind, "__pydantic_fields__") or hasattr(kind, "model_fields"):
        hidden = {name for name, field in kind.model_fields.items() if field.exclude or not field.repr}
        return {name: item for name, item in value if name not in hidden}
    if hasattr(kind, "model_dump"):
        return dict(value.model_dump())
    if hasattr(kind, "__struct_fields__"):
        return {name: getattr(value, name) for name in kind.__struct_fields__}
    if kind.__module__ == "numpy" and value.size <= MAX_ITEMS and type(plain := value.tolist()) is not kind:
        return plain
    # An object's private state is no data of the call's: a client holds its keys there.
    raise TypeError(kind)
