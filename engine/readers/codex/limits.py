"""Codex's readings of its plan's limits."""

from typing import Annotated

from msgspec import Meta, Struct

from agenteye.engine.model import Quota
from agenteye.engine.parsing.reader import Count, Stamp
from agenteye.engine.timestamps import parse_time

_Percent = Annotated[float, Meta(ge=0, le=10_000)] | None


class _Window(Struct, gc=False):
    used_percent: _Percent = None
    window_minutes: Count = None
    resets_at: Stamp = None
    resets_in_seconds: Count = None


class Limits(Struct, gc=False):
    limit_id: str | None = None
    primary: _Window | None = None
    secondary: _Window | None = None
    # As 0.40 wrote them.
    primary_used_percent: _Percent = None
    secondary_used_percent: _Percent = None
    primary_window_minutes: Count = None
    secondary_window_minutes: Count = None

    def quotas(self, at: float) -> list[Quota]:
        windows = (
            self.primary or _Window(self.primary_used_percent, self.primary_window_minutes),
            self.secondary or _Window(self.secondary_used_percent, self.secondary_window_minutes),
        )
        return [
            Quota("codex", self.limit_id or "codex", _length(window), window.used_percent, _reset(window, at), at)
            for window in windows
            if window.used_percent is not None
        ]


def _length(window: _Window) -> int | None:
    """Early versions give five hours as 299 minutes."""
    minutes = window.window_minutes
    return minutes + 1 if minutes and minutes % 60 == 59 else minutes


def _reset(window: _Window, at: float) -> float | None:
    return parse_time(window.resets_at) if window.resets_in_seconds is None else at + window.resets_in_seconds
