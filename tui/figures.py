"""How states, sums and times are written wherever the screen shows them."""

from datetime import tzinfo

from rich.segment import Segment
from rich.style import Style

from agenteye.engine import units
from agenteye.engine.model import State
from agenteye.tui.theme import Palette
from agenteye.tui.widgets import Line

_DAY_SECONDS = 86_400


def state_look(state: State, palette: Palette) -> tuple[str, Style]:
    return {
        "blocked": ("◆", palette.urgent),
        "stalled": ("◌", palette.error),
        "failed": ("✗", palette.error),
        "waiting": ("○", palette.accent),
        "working": ("●", palette.good),
        "done": ("✓", palette.muted),
    }[state]


def gauge(share: float, cells: int, style: Style, palette: Palette) -> Line:
    whole, half = divmod(min(max(round(share * cells * 2), share > 0), cells * 2), 2)
    return [Segment("━" * whole + "╸" * half, style), Segment("─" * (cells - whole - half), palette.track)]


def ago(at: float, now: float, zone: tzinfo | None) -> str:
    """For how long something has been so; after a day, since which date."""
    seconds = now - at
    if at <= 0:
        return units.UNKNOWN
    if seconds >= _DAY_SECONDS:
        same_year = units.clock(at, zone, "%Y") == units.clock(now, zone, "%Y")
        return units.clock(at, zone, "%b %d" if same_year else "%Y-%m-%d")
    return f"{int(seconds // 60)}m" if 60 <= seconds < 3600 else units.age(seconds)


def soon(at: float, now: float, zone: tzinfo | None) -> str:
    days = (at - now) / _DAY_SECONDS
    return units.clock(at, zone, "%H:%M" if days < 0.8 else "%a %H:%M" if days < 6 else "%b %d")


def short_model(model: str | None) -> str:
    name = (model or "").rpartition("/")[2].removeprefix("claude-")
    return name[:-9] if name[-8:].isdigit() else name
