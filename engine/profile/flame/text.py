"""A chart for the terminal: the bars, then the widest spans as an outline with their figures."""

from heapq import nlargest

from rich.cells import cell_len, set_cell_size

from agenteye.engine import units
from agenteye.engine.profile.chart import Chart, Frame
from agenteye.engine.profile.flame import look
from agenteye.engine.profile.layout import Box, Layout, lay_out
from agenteye.engine.profile.widths import amount

MAX_ROWS = 30
MAX_OUTLINED = 40
_MAX_INDENT = 12
# The nearest of the 256 colours, in two shades so that neighbours stand apart.
_SHADES = {"purple": (183, 147), "gray": (252, 249), "green": (151, 114), "blue": (153, 111), "red": (217, 210)}
_FILLS = {"model": "=", "tool": "#"}


def as_text(chart: Chart, columns: int = 100, coloured: bool = False) -> str:
    layout = lay_out(chart, 0.5 / columns, MAX_ROWS)
    rows: list[list[Box]] = [[] for _ in range(layout.rows)]
    for box in layout.boxes:
        rows[box.row].append(box)
    key = [] if coloured else ["= model   # tool   - agent, turn or step   ✗ failed   ? unverified"]
    sections = [
        [_cut(look.heading_of(chart), columns)],
        [*(_bars(row, columns, coloured) for row in rows), _axis(chart, layout, columns), *key],
        _outline(chart, columns),
        look.footnotes(chart, layout),
    ]
    return "\n\n".join("\n".join(filter(None, section)) for section in sections if section) + "\n"


def _cut(text: str, cells: int) -> str:
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1) + "…"


def _bars(boxes: list[Box], columns: int, coloured: bool) -> str:
    line, at = "", 0
    for index, box in enumerate(sorted(boxes, key=lambda box: box.left)):
        left = max(round(box.left * columns), at)
        cells = round(box.right * columns) - left
        if cells < 1:
            continue
        label = look.label_of(box.frame)
        if coloured:
            shade = _SHADES[look.colour_of(box.frame)][index % 2]
            text = _cut(label, cells) if cells > 3 else label[0] if label.startswith(("✗", "?")) else ""
            bar = f"\x1b[38;5;16;48;5;{shade}m{set_cell_size(text, cells)}\x1b[0m"
        else:
            bar = _plain_bar(box.frame, label, cells)
        line += " " * (left - at) + bar
        at = left + cells
    return line


def _plain_bar(frame: Frame, label: str, cells: int) -> str:
    fill = "✗" if frame.failed else "?" if frame.placeholder else _FILLS.get(frame.kind, "-")
    if cells == 1:
        return fill
    text = _cut(label, cells - 1) if cells > 3 else ""
    spare = cells - 1 - cell_len(text)
    return "|" + text + (" " + fill * (spare - 1) if text and spare > 1 else fill * spare)


def _axis(chart: Chart, layout: Layout, columns: int) -> str:
    line = ""
    for place, label in look.ticks(chart, layout, columns // 12):
        at = round(place * columns)
        if len(line) <= at and at + 1 + len(label) <= columns:
            line = f"{line:<{at}}└{label}"
    return line


def _outline(chart: Chart, columns: int) -> list[str]:
    frames = list(chart.root.walk())
    # A parent is at least as wide as its child and comes first, so it is kept whenever the child is.
    ranked = nlargest(MAX_OUTLINED, range(len(frames)), key=lambda index: frames[index][0].value)
    table = [["SPAN", chart.width.upper(), "SHARE", "SELF", ""]]
    for frame, depth in (frames[index] for index in sorted(ranked)):
        own = "" if frame.unknown or frame.placeholder else amount(frame.own, chart.width)
        figures = (look.figure_of(frame, chart), look.share_of(frame, chart), own)
        label = "  " * min(depth, _MAX_INDENT) + look.label_of(frame)
        table.append([label, *(figure.removesuffix(" tokens") for figure in figures), look.state_of(frame)])
    widths = [max(cell_len(row[index]) for row in table) for index in range(5)]
    room = max(min(widths[0], columns - sum(widths[1:]) - 8), 10)
    lines = [
        "  ".join([set_cell_size(_cut(label, room), room), *map(str.rjust, figures, widths[1:]), state]).rstrip()
        for label, *figures, state in table
    ]
    rest = len(frames) - len(ranked)
    return lines + [f"… and {units.plural(rest, 'narrower span')}"] * bool(rest)
