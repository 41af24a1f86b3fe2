"""The alert list."""

from rich.segment import Segment

from agenteye.engine import units
from agenteye.engine.views.snapshot import AlertRow, Snapshot
from agenteye.tui.text import fit
from agenteye.tui.widgets import Line, Rows

_STATE_MARKS = {"resolved": "✓", "acknowledged": "a", "muted": "m"}


class AlertPane(Rows):
    def __init__(self) -> None:
        super().__init__("alerts")
        self._rows: list[AlertRow] = []
        self._filtered = False

    @property
    def length(self) -> int:
        return len(self._rows)

    @property
    def selected(self) -> AlertRow | None:
        return self._rows[min(self.cursor, len(self._rows) - 1)] if self._rows else None

    def show(self, snapshot: Snapshot) -> None:
        # Left alone, it shows the worst; under the user's hand, the cursor stays on its alert.
        before = self.selected if self.has_focus else None
        self._rows, text = snapshot.alerts, snapshot.query.alert_filter
        self._filtered = bool(text)
        self.cursor = next((index for index, row in enumerate(self._rows) if before and row.key == before.key), 0)
        unresolved = sum(row.state == "open" for row in self._rows)
        counts = (
            f"{unresolved} open" * bool(unresolved),
            f"{len(self._rows) - unresolved} quiet" * (len(self._rows) > unresolved),
        )
        self.entitle(" · ".join(filter(None, ("Alerts", f"/{text}" * bool(text), *counts))))
        self.redraw()

    def when_empty(self) -> list[str]:
        return ["No alert matches." if self._filtered else "Nothing needs attention."]

    @property
    def row_height(self) -> int:
        """Beside the flame tree there is little width, but height to spare."""
        return 2 if self.size.width < 110 and self.size.height >= 8 else 1

    def row_lines(self, index: int, width: int) -> list[Line]:
        alert, palette = self._rows[index], self.palette
        quiet, alarm = alert.state != "open", alert.severity >= self.host.config.hooks.severity
        style, text = (palette.muted,) * 2 if quiet else (palette.alarm if alarm else palette.warning, palette.text)
        mark = _STATE_MARKS.get(alert.state) or ("!" if alarm else "·")
        head = Segment(f"{mark} {alert.kind}{f' ×{alert.count}' * (alert.count > 1)} ", style)
        spent = Segment(f" {units.dollars(alert.spent_usd)}" if alert.spent_usd else "", text)
        room = width - head.cell_length - spent.cell_length
        if self.row_height == 2:
            name = Segment(fit(alert.task_name, room), text if quiet else palette.strong)
            return [[head, name, spent], [Segment(fit(f"  {alert.message}", width), text)]]
        name = Segment(fit(alert.task_name, room // 3).rstrip() + ": " if alert.task_name else "", palette.muted)
        return [[head, name, Segment(fit(alert.message, room - name.cell_length), text), spent]]
