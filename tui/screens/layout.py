"""The panes of the main screen: where they stand, what feeds them, and which one has the focus."""

from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace
from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.geometry import Region
from textual.screen import Screen

from agenteye.engine.live.eventlog import Event
from agenteye.engine.profile.tree import Node
from agenteye.engine.views.queue import QueueRow
from agenteye.engine.views.snapshot import Snapshot
from agenteye.engine.views.task_rows import TaskRow
from agenteye.tui.arrangement import FRAMED_COLUMNS, FRAMED_ROWS, Needs, arrange
from agenteye.tui.feed import ChangesFeed, OutlineFeed, SnapshotFeed
from agenteye.tui.keybar import KeyBar
from agenteye.tui.panes import remarks
from agenteye.tui.panes.alerts import AlertPane
from agenteye.tui.panes.details import Details
from agenteye.tui.panes.dial import FIXED_CELLS, Dial
from agenteye.tui.panes.flame import FlamePane
from agenteye.tui.panes.header import Header
from agenteye.tui.panes.log import LogPane
from agenteye.tui.panes.tasks import TaskPane
from agenteye.tui.text import fit
from agenteye.tui.widgets import Bar, Lines, Rows

if TYPE_CHECKING:
    from agenteye.tui.app import MonitorApp

_FILTERS = {"tasks": "task_filter", "alerts": "alert_filter", "log": "log_filter"}
_FOOT_ROWS = 2


class PaneScreen(Screen[None]):
    AUTO_FOCUS = "#tasks"

    def __init__(self) -> None:
        super().__init__()
        self.header, self.tasks, self.flame, self.details = Header(), TaskPane(), FlamePane(), Details()
        self.alerts, self.events, self.dial = AlertPane(), LogPane(), Dial()
        self.about, self.keys = Bar("about"), KeyBar()
        self.pane: Rows = self.tasks
        self.zoomed = False
        self._panes: list[Rows] = [self.tasks, self.flame, self.alerts, self.events]
        self._regions: dict[str, Region] = {}
        # The pane whose filter is being typed.
        self._typing: Rows | None = None
        self._shown_query: object = None

    @property
    def host(self) -> "MonitorApp":
        return cast("MonitorApp", self.app)

    @property
    def needy(self) -> list[TaskRow]:
        return self.header.snapshot.table.needy if self.header.snapshot else []

    @property
    def row(self) -> TaskRow | Node | QueueRow | Event | None:
        """What the cursor of the pane in focus is on."""
        rows = (self.tasks.selected, self.flame.node, self.alerts.selected, self.events.selected)
        return rows[self._panes.index(self.pane)]

    def compose(self) -> ComposeResult:
        self._arrange()  # before the panes exist, so that the first frame is laid out once
        yield self.header
        yield Container(*self._panes, self.details, id="panes")
        yield Horizontal(self.about, self.dial, id="foot")
        yield self.keys

    def on_mount(self) -> None:
        monitor = self.host.monitor
        self.snapshots = SnapshotFeed(monitor, self.host.projector, self.show)
        self.outlines = OutlineFeed(monitor, self.flame.show)
        self.changes = ChangesFeed(monitor, self.details.show_files)
        self.tasks.entitle("Tasks")
        self.alerts.entitle("Alerts")
        self._describe()
        self.call_after_refresh(self.host.begin)

    def on_resize(self) -> None:
        self._arrange()
        self._describe()

    def on_screen_resume(self) -> None:
        self._arrange()
        self.redraw_all()

    def _arrange(self) -> None:
        (width, height), snapshot = self.app.size, self.header.snapshot
        framed = width >= FRAMED_COLUMNS and height >= FRAMED_ROWS
        needs = Needs(
            self.tasks.length or len(self.tasks.when_empty()),
            self.alerts.length if self.pane is self.alerts else self.alerts.pressing,
        )
        room = max(height - _FOOT_ROWS - 2 - bool(snapshot and snapshot.quotas), 1)
        regions = arrange(width, room, framed, needs, self.pane.id or "", self.zoomed)
        if regions == self._regions and self.has_class("bare") != framed:
            return
        self._regions = regions
        self.set_class(not framed, "bare")
        self.dial.styles.width = FIXED_CELLS + (10 if width >= FRAMED_COLUMNS else 4)
        for pane in (*self._panes, self.details):
            region = regions.get(pane.id or "")
            pane.display = region is not None
            if region:
                pane.set_class(region.height == 1, "shut")
                pane.styles.offset, pane.styles.width, pane.styles.height = region.offset, region.width, region.height

    def show(self, snapshot: Snapshot) -> None:
        self.header.show(snapshot)
        if not self.header.paused or snapshot.query != self._shown_query:
            self._shown_query = snapshot.query
            for pane in (self.tasks, self.alerts, self.events):
                pane.show(snapshot)
            self._follow_selection()
        self._arrange()
        self.host.after_snapshot()

    def redraw_all(self) -> None:
        self._describe()
        for widget in self.query(Lines):
            widget.redraw()

    def say(self, message: str) -> None:
        self.keys.say(message)

    def _ask_for(self, **changes: Any) -> None:
        self.snapshots.query = replace(self.snapshots.query, **changes)
        self.snapshots.refresh()

    def _follow_selection(self) -> None:
        row = self.tasks.selected
        kept = row.id if row and self.tasks.chosen else None
        self.snapshots.query = self._shown_query = replace(self.snapshots.query, selected=kept)
        self.outlines.want(row.id if row else None, self.pane is self.flame, row and (row.stamp, row.state))
        if row:
            self.changes.want(row.id, (row.stamp, row.totals.tool_calls))
        self.details.show(row)
        self._describe()

    def on_rows_moved(self) -> None:
        if self.pane is self.tasks:
            self._follow_selection()
        self._describe()

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Rows) and self.focused is not self.pane:
            self._enter(self.focused)

    def _enter(self, pane: Rows) -> None:
        self.pane = pane
        # The tree must not change tasks under the user's hand.
        self.tasks.chosen |= pane is self.flame and bool(self.tasks.length)
        self._arrange()
        self.set_focus(pane, scroll_visible=False)
        self._follow_selection()

    def _remarks(self) -> remarks.Remarks:
        row, alert, outline = self.tasks.selected, self.alerts.selected, self.flame.outline
        if self.pane is self.flame:
            return remarks.of_span(self.flame.node, bool(outline and outline.failures))
        if self.pane is self.alerts:
            rows = (each for each in (*self.needy, *self.tasks.rows) if alert and each.id == alert.task)
            return remarks.of_alert(alert, next(rows, None))
        if self.pane is self.events:
            return remarks.of_event(self.events.selected)
        others = any(each.id != (row and row.id) for each in self.needy)
        return remarks.of_task(row, others, self.snapshots.query.unfolded)

    def _describe(self) -> None:
        palette, (facts, hints) = self.host.palette, self._remarks()
        width = self.app.size.width - int(self.dial.styles.width.value if self.dial.styles.width else 0)
        line = [Segment(fit(" " + " · ".join(map(str, filter(None, facts))), width), palette.muted)]
        if self.zoomed:
            hints = [("zoom", "unzoom"), *(hint for hint in hints if hint and hint[0] != "zoom")]
        if self._typing:
            line = [Segment(f" /{self._filter_of(self._typing)}", palette.strong), Segment("█", palette.accent)]
            hints = [("choose", "keep"), ("back", "clear")]
        self.about.show([line])
        self.keys.hints = list(filter(None, hints))
        self.keys.redraw()

    def _filter_of(self, pane: Rows) -> str:
        return self.flame.search if pane is self.flame else str(getattr(self.snapshots.query, _FILTERS[pane.id or ""]))

    def _set_filter(self, pane: Rows, text: str) -> None:
        if pane is self.flame:
            self.flame.search = text
            self.flame.redraw()
        else:
            self._ask_for(**{_FILTERS[pane.id or ""]: text})
