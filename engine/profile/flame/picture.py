"""A chart as rectangles and lines of text in pixels, for SVG and PNG to draw alike."""

from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from agenteye.engine.profile.chart import Chart, Frame
from agenteye.engine.profile.flame import look
from agenteye.engine.profile.layout import lay_out
from agenteye.engine.profile.widths import amount

WIDTH, MARGIN, ROW, FONT_SIZE = 1200, 16, 24, 12
MAX_ROWS = 120
PAPER, FAINT, GRID = "#ffffff", "#5b6472", "#e3e6ea"
# The advance of a monospaced font, with a little to spare.
_CELL = FONT_SIZE * 0.61
_INNER = WIDTH - 2 * MARGIN
_NARROWEST_PIXELS = 0.3
_TOP = 62


class Words(NamedTuple):
    """`y` is the baseline."""

    x: float
    y: float
    text: str
    colour: str = look.INK
    size: int = FONT_SIZE


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    label: Words | None = None
    hover: str = ""
    dashed: bool = False


class Picture(NamedTuple):
    height: int
    title: str
    bars: list[Bar]
    words: list[Words]


def picture_of(chart: Chart) -> Picture:
    layout = lay_out(chart, _NARROWEST_PIXELS / _INNER, MAX_ROWS)
    bottom = _TOP + layout.rows * ROW
    title = look.heading_of(chart)
    bars, words = [], [Words(MARGIN, 28, _fitted(title, _INNER * FONT_SIZE / 16), size=16)]
    for place, label in look.ticks(chart, layout, 12):
        x = MARGIN + place * _INNER
        bars.append(Bar(x, _TOP - 16, 1, bottom - _TOP + 16, GRID))
        if x + 4 + len(label) * _CELL < WIDTH:
            words.append(Words(x + 4, _TOP - 6, label, FAINT))
    for frame, left, right, row in sorted(layout.boxes, key=lambda box: box.frame.failed):
        x, y, width = MARGIN + left * _INNER, _TOP + row * ROW, (right - left) * _INNER
        text = _label(frame, chart, width - 8)
        inside = Words(x + 4, y + 15, text) if text else None
        fill = look.PALETTE[look.colour_of(frame)][0]
        gapped = width - 1 if width > 2 else 2 if frame.failed else width
        bars.append(Bar(x, y, gapped, ROW - 2, fill, inside, _hover(frame, chart), frame.estimated))
    x, y = MARGIN, bottom + 24
    for fill, meaning in look.PALETTE.values():
        bars.append(Bar(x, y - 10, 12, 12, fill))
        words.append(Words(x + 17, y, meaning, FAINT))
        x += 40 + len(meaning) * _CELL
    bars.append(Bar(x, y - 10, 12, 12, PAPER, dashed=True))
    words.append(Words(x + 17, y, "unverified", FAINT))
    for note in look.footnotes(chart, layout):
        y += 18
        words.append(Words(MARGIN, y, _fitted(note, _INNER), FAINT))
    return Picture(y + MARGIN, title, bars, words)


def _fitted(text: str, pixels: float) -> str:
    cells = int(pixels / _CELL)
    if cell_len(text) <= cells:
        return text
    return set_cell_size(text, cells - 1).rstrip() + "…" if cells > 3 else ""


def _label(frame: Frame, chart: Chart, pixels: float) -> str:
    label = look.label_of(frame)
    whole = f"{label} · {look.figure_of(frame, chart)}"
    if _fitted(whole, pixels) == whole:
        return whole
    return _fitted(label, pixels) or (label[0] if (frame.placeholder or frame.failed) and pixels > 2 else "")


def _hover(frame: Frame, chart: Chart) -> str:
    own = "" if frame.unknown or frame.placeholder else f"self {amount(frame.own, chart.width)}"
    state = "unverified: no end was logged, so its width is estimated" if frame.estimated else look.state_of(frame)
    facts = (frame.kind, look.figure_of(frame, chart), look.share_of(frame, chart), own, state)
    return f"{look.label_of(frame)}\n{' · '.join(filter(None, facts))}"
