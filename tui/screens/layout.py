"""The panes of the main screen: where they stand, what feeds them, and which one has the focus."""

from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace
from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen

from agenteye.engine import units
from agenteye.engine.views.snapshot import Snapshot
from agenteye.tui.feed import OutlineFeed, SnapshotFeed
from agenteye.tui.keybar import KeyBar
from agenteye.tui.panes import tasks
from agenteye.tui.panes.alerts import AlertPane
from agenteye.tui.panes.dial import Dial
from agenteye.tui.panes.flame import FlamePane
from agenteye.tui.panes.header import Header
from agenteye.tui.panes.log import LogPane
from agenteye.tui.text import fit
from agenteye.tui.widgets import Bar, Lines, Rows

if TYPE_CHECKING:
    from agenteye.tui.app import MonitorApp

_WIDE_COLUMNS, _TALL_ROWS = 110, 32
_FILTERS = {"tasks": "task_filter", "alerts": "alert_filter", "log": "log_filter"}
_HINTS = {
    "tasks": (
        ("choose", "open"),
        ("conversation", "read"),
        ("next_pane", "pane"),
        ("filter", "filter"),
        ("sort", "sort"),
        ("changes", "files"),
        ("search", "search"),
        ("diagnose", "diagnose"),
        ("info", "card"),
        ("ledger", "ledger"),
        ("history", "history"),
        ("money", "tokens/$"),
        ("pause", "pause"),
        ("patterns", "patterns"),
        ("next_theme", "theme"),
    ),
    "flame": (
        ("choose", "in"),
        ("back", "out"),
        ("conversation", "read"),
        ("flame_width", "width"),
        ("next_error", "error"),
        ("calls", "calls"),
        ("diagnose", "diagnose"),
        ("copy", "copy"),
        ("export", "export"),
        ("filter", "search"),
        ("info", "details"),
    ),
    "alerts": (
        ("choose", "go to span"),
        ("info", "lines"),
        ("acknowledge", "acknowledge"),
        ("mute", "mute"),
        ("next_pane", "pane"),
        ("calls", "calls"),
        ("filter", "filter"),
    ),
    "log": (
        ("choose", "open"),
        ("pause", "pause"),
        ("next_error", "error"),
        ("filter", "filter"),
        ("last", "follow"),
        ("next_pane", "pane"),
        ("unread", "unread"),
    ),
}


class PaneScreen(Screen[None]):
    AUTO_FOCUS = "#tasks"

    def __init__(self) -> None:
        super().__init__()
        self.header, self.tasks, self.flame = Header(), tasks.TaskPane(), FlamePane()
        self.alerts, self.events, self.dial = AlertPane(), LogPane(), Dial()
        self.about, self.keys = Bar("about"), KeyBar()
        self.pane: Rows = self.tasks
        self._panes: list[Rows] = [self.tasks, self.flame, self.alerts, self.events]
        # The pane whose filter is being typed.
        self._typing: Rows | None = None
        self._shown_query: object = None

    @property
    def host(self) -> "MonitorApp":
        return cast("MonitorApp", self.app)

    def compose(self) -> ComposeResult:
        self._fit()
        yield self.header
        yield Container(self.tasks, self.flame, self.alerts, self.events, self.dial, id="panes")
        yield self.about
        yield self.keys

    def on_mount(self) -> None:
        monitor = self.host.monitor
        self.snapshots = SnapshotFeed(monitor, self.host.projector, self.show)
        self.outlines = OutlineFeed(monitor, self.flame.show)
        self.tasks.entitle("Tasks")
        self.alerts.entitle("Alerts")
        self._describe()
        self.call_after_refresh(self.host.begin)

    def on_resize(self) -> None:
        self._fit()
        self._describe()

    def _fit(self) -> None:
        """Set before the panes exist, unlike Textual's own breakpoints, so that the first frame is laid out once."""
        wide, short = self.app.size.width >= _WIDE_COLUMNS, self.app.size.height < _TALL_ROWS
        self.update_classes({"wide": wide, "narrow": not wide, "short": short})

    def show(self, snapshot: Snapshot) -> None:
        self.header.snapshot = snapshot
        self.header.redraw()
        if not self.header.paused or snapshot.query != self._shown_query:
            self._shown_query = snapshot.query
            for pane in (self.tasks, self.alerts, self.events):
                pane.show(snapshot)
            self._follow_selection()
        self.host.after_snapshot(snapshot)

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
        self.snapshots.query = self._shown_query = replace(self.snapshots.query, selected=row and row.id)
        self.outlines.want(row.id if row else None, self.pane is self.flame, row and (row.stamp, row.state))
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
        self.set_focus(pane)
        for each in self._panes:
            self.set_class(each is pane, f"in-{each.id}")
        self._follow_selection()

    def _describe(self) -> None:
        """The line above the keys spells out what the focused row had to cut short."""
        palette, width = self.host.palette, self.size.width
        row, node, alert, event = self.tasks.selected, self.flame.node, self.alerts.selected, self.events.selected
        parts: tuple[str | None, ...] = ()
        if self.pane is self.tasks and row:
            context = (row.context is not None and f"context {tasks.context_text(row).strip()}") or None
            parts = (row.line, tasks.short_model(row), context, tasks.claims_text(row), tasks.vm_text(row), row.project)
        elif self.pane is self.flame and node:
            parts = (
                node.name,
                node.span.result,
                node.span.summary,
                f"self {units.duration(node.self_value('time'))}" if len(node.children) < 2000 else None,
            )
        elif self.pane is self.alerts and alert:
            parts = (alert.message, f"severity {alert.severity:.2f}", alert.state)
        elif self.pane is self.events and event:
            parts = (event.text,)
        line = [Segment(fit(" " + " · ".join(filter(None, parts)), width), palette.muted)]
        if self._typing:
            line = [Segment(f" /{self._filter_of(self._typing)}", palette.strong), Segment("█", palette.accent)]
        self.about.show([line])
        typing = (("choose", "keep"), ("back", "clear"))
        self.keys.hints = list(typing if self._typing else _HINTS[self.pane.id or ""])
        self.keys.redraw()

    def _filter_of(self, pane: Rows) -> str:
        return self.flame.search if pane is self.flame else str(getattr(self.snapshots.query, _FILTERS[pane.id or ""]))

    def _set_filter(self, pane: Rows, text: str) -> None:
        if pane is self.flame:
            self.flame.search = text
            self.flame.redraw()
        else:
            self._ask_for(**{_FILTERS[pane.id or ""]: text})
