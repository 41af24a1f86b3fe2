"""Runs in, a file's bytes out."""

from agenteye.engine.errors import UsageError
from agenteye.engine.profile.chart import Chart, chart_of, merged_chart
from agenteye.engine.profile.flame.stacks import as_collapsed, as_d3, as_speedscope
from agenteye.engine.profile.flame.svg import as_svg
from agenteye.engine.profile.flame.text import as_text
from agenteye.engine.profile.tree import Run, Width


def _as_png(chart: Chart) -> bytes:
    from agenteye.engine.profile.flame.png import as_png

    return as_png(chart)


_WRITERS = {
    "text": lambda chart: as_text(chart).encode(),
    "collapsed": as_collapsed,
    "d3": as_d3,
    "speedscope": as_speedscope,
    "svg": as_svg,
    "png": _as_png,
}
FORMATS = tuple(_WRITERS)


def export(runs: list[Run], format: str, width: Width) -> bytes:
    """One run is drawn in time order; several are merged by name."""
    return render(chart_of(runs[0], width) if len(runs) == 1 else merged_chart(runs, width), format)


def render(chart: Chart, format: str) -> bytes:
    if format not in _WRITERS:
        raise UsageError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    return _WRITERS[format](chart)
