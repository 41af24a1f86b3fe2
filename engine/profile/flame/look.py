"""The words and colours that every picture of a chart shares."""

import math
from collections.abc import Iterator

from agenteye.engine import units
from agenteye.engine.profile.chart import Chart, Frame
from agenteye.engine.profile.layout import PLACEHOLDER_SHARE, Layout
from agenteye.engine.profile.widths import amount

MAX_NAMED_PLACEHOLDERS = 3
# By colour name: the fill, which takes dark text, and what it stands for.
PALETTE = {
    "purple": ("#c3b1e6", "agent"),
    "gray": ("#c9ced6", "step or turn"),
    "green": ("#8fd19e", "model"),
    "blue": ("#8dbdf0", "tool"),
    "red": ("#f29a91", "failed or never answered"),
}
_HEADING_CHARS = 60
INK = "#1b1f27"
_COLOURS = {"agent": "purple", "model": "green", "tool": "blue"}


def colour_of(frame: Frame) -> str:
    return "red" if frame.failed or frame.placeholder else _COLOURS.get(frame.kind, "gray")


def name_of(frame: Frame) -> str:
    """With a mark for what colour alone would tell."""
    return f"{'✗ ' if frame.failed else '? ' if frame.placeholder else ''}{frame.name}"


def label_of(frame: Frame) -> str:
    if frame.count > 1:
        failures = f" ({frame.failures:,} failed)" if frame.failures and not frame.failed else ""
        return f"{name_of(frame)} ×{frame.count:,}{failures}"
    return f"{name_of(frame)}: {frame.detail}" if frame.detail and frame.kind != "agent" else name_of(frame)


def figure_of(frame: Frame, chart: Chart) -> str:
    if frame.unknown or frame.placeholder:
        return units.UNKNOWN
    return ("≥" if frame.estimated else "") + amount(frame.value, chart.width)


def share_of(frame: Frame, chart: Chart) -> str:
    known = chart.root.value and not (frame.unknown or frame.placeholder)
    return f"{frame.value / chart.root.value:.1%}" if known else ""


def state_of(frame: Frame) -> str:
    return "failed" if frame.failed else "unverified" if frame.estimated else "running" if frame.open else ""


def heading_of(chart: Chart) -> str:
    name = chart.root.name
    name = name if len(name) <= _HEADING_CHARS else name[: _HEADING_CHARS - 1] + "…"
    return f"{name} · {figure_of(chart.root, chart)} · width is {chart.width}"


def footnotes(chart: Chart, layout: Layout) -> list[str]:
    unanswered = [frame for frame, _ in chart.root.walk() if frame.placeholder and not frame.children]
    notes = [
        f"? {frame.name}: unverified, no end was logged. Its {PLACEHOLDER_SHARE:.0%} bar is an estimated placeholder."
        for frame in unanswered[-MAX_NAMED_PLACEHOLDERS:]
    ]
    if len(unanswered) > len(notes):
        notes.append(f"? and {units.plural(len(unanswered) - len(notes), 'more unverified span')}.")
    if layout.hidden:
        notes.append(f"Too small or too deep to draw: {units.plural(layout.hidden, 'span')}.")
    return notes + chart.notes


def ticks(chart: Chart, layout: Layout, most: int) -> Iterator[tuple[float, str]]:
    """Round values along the axis, each with its place from 0 to 1."""
    total = chart.root.value
    if not total or (not chart.on_clock and layout.extent > total * (1 + PLACEHOLDER_SHARE) * 1.001):
        return  # placeholders between the frames have shifted them
    rough = total / max(most, 1)
    base = 1.0 if chart.width != "time" or rough < 30 else 60.0 if rough < 1800 else 3600.0
    power = base * 10 ** math.floor(math.log10(rough / base))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    step = max(step, {"time": 0.001, "tokens": 1, "cost": 0.0001}[chart.width])
    write = {"time": units.duration, "tokens": units.count, "cost": units.dollars}[chart.width]
    for index in range(int(total / step) + 1):
        yield index * step / layout.extent, write(index * step) if index else "0"
