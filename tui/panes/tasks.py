"""The task table."""

import time
from collections.abc import Callable
from textwrap import wrap
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from agenteye.engine import units
from agenteye.engine.model import State
from agenteye.engine.views.snapshot import Snapshot
from agenteye.engine.views.task_rows import TaskRow
from agenteye.tui.text import fit, fit_keeping_tail
from agenteye.tui.theme import Palette
from agenteye.tui.widgets import Line, Rows

_STATE_CELLS = 10
# A plain log shows up half a second after the rest.
_SETTLING_SECONDS = 0.8
# The least that the name and the status line get before a column is given up.
_MIN_TEXT_CELLS = 52


def state_look(state: State, palette: Palette) -> tuple[str, Style]:
    return {
        "blocked": ("◆", palette.warning + Style(bold=True)),
        "stalled": ("◌", palette.error),
        "failed": ("✗", palette.error),
        "waiting": ("○", palette.accent),
        "working": ("●", palette.good),
        "done": ("✓", palette.muted),
    }[state]


def short_model(row: TaskRow) -> str:
    name = (row.model or "").rpartition("/")[2].removeprefix("claude-")
    return name[:-9] if name[-8:].isdigit() else name


def context_text(row: TaskRow) -> str:
    if row.context is None:
        return ""
    return units.count(row.context) + (f" {row.context / row.window:>3.0%}" if row.window else "    ")


def claims_text(row: TaskRow) -> str:
    return " ".join([*([f"w{row.wave}"] if row.wave else []), *(row.claims or ())])


def vm_text(row: TaskRow) -> str:
    vm = row.vm or {}
    heap = vm.get("heap_growth_blocks")
    figures = [f"{units.count(vm.get('calls'))} py", f"{units.count(vm.get('c_calls'))} C"] if vm else []
    figures += [] if heap is None else [f"{'~' if vm.get('approximate') else ''}{units.count(heap)} blk"]
    return " ".join([*figures, *([f"ran ×{vm['starts']}"] if (vm.get("starts") or 0) > 1 else [])])


def time_text(row: TaskRow) -> str:
    if row.state in ("working", "blocked"):
        return units.age(row.elapsed)
    return units.duration(row.elapsed) if row.elapsed else "–"


def cost_text(row: TaskRow) -> str:
    totals = row.totals
    return units.dollars(totals.cost_usd, totals.unpriced_calls > 0) if totals.model_calls or totals.priced else "–"


def tokens_text(row: TaskRow) -> str:
    return units.count(row.totals.tokens) if row.totals.model_calls or row.totals.metered else "–"


class _Column(NamedTuple):
    heading: str
    text: Callable[[TaskRow], str]
    widest: int
    numeric: bool = False


# In the order in which they are drawn, after the status line; the host stands before the name.
_COLUMNS = {
    "host": _Column("HOST", lambda row: row.host or "local", 14),
    "claims": _Column("WAVE, CLAIMS", claims_text, 22),
    "vm": _Column("INTERPRETER", vm_text, 32, True),
    "model": _Column("MODEL", short_model, 18),
    "time": _Column("TIME", time_text, 6, True),
    "context": _Column("CONTEXT", context_text, 9, True),
    "tokens": _Column("TOKENS", tokens_text, 6, True),
    "cost": _Column("COST", cost_text, 10, True),
}


class TaskPane(Rows):
    def __init__(self) -> None:
        super().__init__("tasks")
        self.dollars = True
        self._snapshot: Snapshot | None = None
        self._rows: list[TaskRow] = []
        # While history loads, the first row keeps changing; the cursor settles on a task only after that.
        self._settled, self._settles_at = False, time.monotonic() + 10 * _SETTLING_SECONDS
        self._widths: dict[str, int] = {}

    @property
    def length(self) -> int:
        return len(self._rows)

    @property
    def selected(self) -> TaskRow | None:
        return self._rows[min(self.cursor, len(self._rows) - 1)] if self._rows else None

    def show(self, snapshot: Snapshot) -> None:
        before = self.selected
        self._settled |= time.monotonic() > self._settles_at and before is not None
        self._snapshot, self._rows = snapshot, snapshot.table.rows
        if not (self._settled and before and self.select(before.id)):
            self.cursor = self.cursor if self._settled else 0
        if before is None or snapshot.progress is not None:
            self._settles_at = time.monotonic() + _SETTLING_SECONDS
        query, hidden = snapshot.query, snapshot.table.hidden
        title = ["Tasks", f"/{query.task_filter}" if query.task_filter else "", f"by {query.sort}"]
        if query.history:
            title.append(
                f"with history, less the {hidden:,} oldest" if hidden and not query.task_filter else "with history"
            )
        elif hidden and not query.task_filter:
            title.append(f"{hidden:,} more in history ({self.host.key_for('history')})")
        self.entitle(" · ".join(filter(None, title)))
        self.redraw()

    def select(self, task: str) -> bool:
        index = next((index for index, row in enumerate(self._rows) if row.id == task), None)
        if index is not None:
            self.cursor, self._settled = index, True
        return index is not None

    def moved(self) -> None:
        self._settled = True

    def marks_cursor(self) -> bool:
        return True

    def when_empty(self) -> list[str]:
        snapshot = self._snapshot
        if snapshot is None or snapshot.progress is not None:
            return ["Reading the logs…"]
        if troubles := [health.trouble for health in snapshot.health if health.trouble]:
            return [line for trouble in troubles for line in self.flowed(trouble)]
        if snapshot.query.task_filter:
            return [f"No task matches. {self.host.key_for('back')} clears the filter."]
        if program := self.host.running():
            return [f"{program} is running, and has reported nothing yet."]
        if all(tailer.source.transient for tailer in self.host.monitor.session.tailers):
            return ["Nothing has come in yet."]
        places = [self.host.abbreviated(place) for health in snapshot.health for place in health.places]
        advice = "No agent logs yet. Start an agent, or try: agenteye demo"
        return [advice, *self.flowed("Looked in: " + ", ".join(places))]

    def flowed(self, text: str) -> list[str]:
        return wrap(text, max(self.size.width - 2, 20), subsequent_indent="  ", break_on_hyphens=False)

    def heading(self, width: int) -> list[Line]:
        widths = self._widths = self._layout(width)
        cells = {"state": "  STATE", "name": "TASK", "status": "STATUS"}
        texts = (cells.get(name) or _COLUMNS[name].heading for name in widths)
        return [[Segment(" ".join(map(self._cell, widths, texts)), self.palette.muted)]]

    def _layout(self, width: int) -> dict[str, int]:
        """Columns that have something to show, by need, for as long as the name and status keep their room."""
        rows = self._rows[:200]
        shown, other = ("cost", "tokens") if self.dollars else ("tokens", "cost")
        room, widths = width - _STATE_CELLS - 2, {}
        for name in (shown, "host", "time", "vm", other, "model", "context", "claims"):
            column = _COLUMNS[name]
            longest = max(cell_len(column.text(row)) for row in rows)
            if (name == "host" and not any(row.host for row in rows)) or not longest:
                continue
            # Numbers get room to grow, so that the table does not shift as they do.
            cells = max(len(column.heading), min(longest, column.widest), 7 if name == "cost" else 6)
            if name in (shown, "host", "time") or room - cells - 1 >= _MIN_TEXT_CELLS - 26 * (name == "vm"):
                widths[name], room = cells, room - cells - 1
        longest = max(cell_len(row.branch + row.name) for row in rows)
        # Status lines change too often to be measured, but those of finished tasks are short.
        share = 0.7 if all(row.state in ("done", "waiting") for row in rows) else 0.4
        name_cells = max(min(longest + 1, int(room * share), room - len("Waiting for you (guess)")), room // 3, 4)
        name_cells = min(name_cells, max(longest + 1, 4))
        fixed = {"state": _STATE_CELLS, **({"host": widths.pop("host")} if "host" in widths else {})}
        rest = {name: widths[name] for name in _COLUMNS if name in widths}
        return {**fixed, "name": name_cells, "status": max(room - name_cells, 0), **rest}

    def _cell(self, name: str, text: str) -> str:
        cells = self._widths[name]
        numeric = name in _COLUMNS and _COLUMNS[name].numeric and len(text) <= cells
        return text.rjust(cells) if numeric else fit_keeping_tail(text, cells) if name == "status" else fit(text, cells)

    def row(self, index: int, width: int) -> Line:
        row, palette = self._rows[index], self.palette
        glyph, look = state_look(row.state, palette)
        state, status = f"{glyph} {row.state}{'?' * row.guess}", row.line
        if row.alarm:
            status = f"! {row.alarm}: {status}"
        if row.stale is not None:
            state, look, status = "✗ stale", palette.warning, f"{units.age(row.stale)} ago: {row.line}"
        quiet = row.state == "done" or row.stale is not None
        text = palette.muted if quiet else palette.text
        urgent = row.state in ("blocked", "stalled", "failed") and not quiet
        cells = {
            "state": (state, look),
            "name": (row.branch + row.name, text if quiet or row.branch else palette.strong),
            "status": (status, palette.alarm if row.alarm and not quiet else look if urgent else text),
        }
        line: Line = []
        for name in self._widths:
            emphasised = name == ("cost" if self.dollars else "tokens")
            content, style = cells.get(name) or (_COLUMNS[name].text(row), text if emphasised else palette.muted)
            if (
                name == "context"
                and row.window
                and (row.context or 0) >= row.window * self.host.config.alerts.context_share
            ):
                style = palette.warning
            # Cells of one style go out as one segment: painting costs by the segment.
            before = line.pop().text if line and line[-1].style is style else ""
            line.append(Segment(f"{before}{self._cell(name, content)} ", style))
        return line
