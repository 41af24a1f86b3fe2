"""The ledger page: its groupings, chart, table and advice, and what the keys do there."""

import asyncio
import time
from functools import partial

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult

from agenteye.engine.diagnosis.advice import DAYS
from agenteye.engine.diagnosis.advice_text import advice_lines
from agenteye.engine.views.advice import recent_advice
from agenteye.engine.views.ledger_keys import GROUPINGS, Grouping
from agenteye.engine.views.pages.calls import calls_in, conversations_in
from agenteye.engine.views.spending import spending
from agenteye.tui.arrangement import FRAMED_COLUMNS, FRAMED_ROWS
from agenteye.tui.conversation.sheet import Sheet
from agenteye.tui.feed import in_background, viewed
from agenteye.tui.figures import short_model
from agenteye.tui.keybar import COPIED
from agenteye.tui.keys import keys_of
from agenteye.tui.ledger.chart import Chart
from agenteye.tui.ledger.habits import PERIOD, HabitList
from agenteye.tui.ledger.table import LedgerTable
from agenteye.tui.text import joined, width_of
from agenteye.tui.widgets import Bar, Line, Rows

# The first four are in the order in which `s` has always gone through them.
_ORDER: tuple[Grouping, ...] = tuple(dict.fromkeys(("day", "model", "project", "task", *GROUPINGS)))
_REFRESH_SECONDS, _THRIFT = 2, 30
_FEWEST_CHART_ROWS = 5


class LedgerScreen(Sheet):
    AUTO_FOCUS = "#ledger"
    scopes = ("ledger",)

    def __init__(self) -> None:
        self._table, self._habits, self._tabs, self._legend = LedgerTable(), HabitList(), Bar("tabs"), Bar("legend")
        super().__init__("Ledger", self._table)
        self._chart = Chart(self._table)
        self._grouping: Grouping = "day"
        self._stacked_by: Grouping = "model"
        self._lately = self._zoomed = False
        self._tab_ends: list[int] = []

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self._legend, self._chart, self._table, self._habits, self.about, self.keys)

    def on_mount(self) -> None:
        self.run_worker(self._keep_up())
        self.run_worker(self._advise())

    async def fetch(self) -> None:
        asked = (self._grouping, self._stacked_by, self._lately)
        found = await viewed(self.host.monitor, partial(spending, *asked))
        if asked == (self._grouping, self._stacked_by, self._lately):
            self._table.show(found)
            self.describe()

    async def _keep_up(self) -> None:
        seen, took = None, 0.0
        while True:
            await asyncio.sleep(max(_REFRESH_SECONDS, took * _THRIFT))
            snapshot, began = self.host.main.header.snapshot, time.monotonic()
            if snapshot and snapshot.totals != seen and self.is_current:
                seen = snapshot.totals
                await self.fetch()
            took = time.monotonic() - began

    async def _advise(self) -> None:
        monitor = self.host.monitor
        while monitor.progress() is not None:
            await asyncio.sleep(0.2)
        if advice := await in_background(lambda: recent_advice(monitor, lambda: self.is_attached)):
            self._habits.show(advice)
            self.describe()

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Rows):
            self.body = self.focused
            self.describe()

    def describe(self) -> None:
        if self.keys.is_attached:
            self._arrange()
            self._tabs.show([self._tab_line()])
            self._legend.show([self._legend_line()])
            self._chart.redraw()
            super().describe()

    def _arrange(self) -> None:
        (width, height), found = self.app.size, self._table.spending
        framed = width >= FRAMED_COLUMNS and height >= FRAMED_ROWS
        self.set_class(not framed, "bare")
        habits = min(self._habits.length, max(height // 8, 2)) + 1 + framed if self._habits.length else 1
        room = height - habits - 4
        chart = max(min(room - self._table.length - 2 - framed, 24), room // 2)
        chart -= (chart - framed) % 2  # an even number of rows has a half-way mark
        self._chart.display = bool(found and found.timeline) and chart >= _FEWEST_CHART_ROWS and not self._zoomed
        self._chart.styles.height = max(chart, 0)
        self._habits.styles.height = "1fr" if self._zoomed else habits
        self._habits.set_class(habits == 1 and not self._zoomed, "shut")
        for pane in (self._table, self._habits):
            pane.display = pane is self.body or not self._zoomed
        partial_sum = "partial: still loading" * (self.host.monitor.progress() is not None)
        left_out = f"less {found.left_out:,} rows" if found and found.left_out else ""
        measure = "Dollars" if self._table.dollars else "Tokens"
        if found:
            self._chart.entitle(f"{measure} by {found.grouping}, stacked by {found.stacked_by}")
            period = f"last {DAYS} days" if found.during.since else "all time"
            total = f"{period}: {self._table.brush.written(found.totals)}"
            self._table.entitle_with(f"Ledger by {found.grouping}", total, left_out, partial_sum)

    def _tab_line(self) -> Line:
        palette, keys = self.host.palette, keys_of("group", self.host.config.keys)
        line: Line = []
        self._tab_ends, gap = [], " " * (1 + (self.app.size.width >= 90))
        for key, grouping in zip([*keys, *[""] * len(_ORDER)], _ORDER, strict=False):
            here = grouping == self._grouping
            line += [
                Segment(gap if line else " ", palette.text),
                Segment(f"{key} ", palette.heading),
                Segment(grouping, palette.current if here else palette.muted),
            ]
            self._tab_ends.append(width_of(line))
        return line

    def _legend_line(self) -> Line:
        found, brush, palette = self._table.spending, self._table.brush, self.host.palette
        for with_sums in (True, False):
            parts = [
                [
                    brush.stroke(series, "■"),
                    Segment(f" {short_model(name)}", palette.text),
                    Segment(f" {brush.written(totals)}" * with_sums, palette.muted),
                ]
                for series, (name, totals) in enumerate(found.series if found else ())
            ]
            if sum(width_of(part) + 2 for part in parts) <= self.app.size.width:
                break
        return [Segment(" ", palette.text), *joined(parts, Segment("  ", palette.text), self.app.size.width - 1)]

    def remark(self) -> str:
        found, bar, habit = self._table.spending, self._table.selected, self._habits.selected
        if self.body is self._habits:
            return habit.worst_first()[0][1].finding.habit if habit else ""
        if not (found and bar):
            return ""
        parts = zip(found.series, bar.parts, strict=True)
        split = (
            f"{short_model(name)} {self._table.brush.written(part)}"
            for (name, _), part in parts
            if part.model_calls or part.metered
        )
        return " · ".join((self._table.label(bar), *split))

    def hints(self) -> list[tuple[str, str]]:
        if self.body is self._habits:
            about_worst = [("diagnose", "diagnose the worst run"), ("conversation", "read it")]
            return [("choose", "explain"), *about_worst, ("next_pane", "ledger"), ("back", "back")]
        return [
            ("choose", "calls" if self._grouping == "task" else "conversations"),
            ("stack", "by client" if self._stacked_by == "model" else "by model"),
            *[("next_pane", "advice")] * bool(self._habits.length),
            ("back", "back"),
            *([("conversation", "read")] if self._grouping == "task" else [("calls", "calls")]),
            ("history", "all time" if self._lately else f"{DAYS} days"),
            *(("sort", "regroup"), ("money", "tokens/$"), ("zoom", "zoom"), ("copy", "copy")),
        ]

    async def on_click(self, event: events.Click) -> None:
        if event.widget is self._tabs:
            await self.action_group(sum(end <= event.x for end in self._tab_ends))

    async def action_group(self, number: int = 0) -> None:
        self._grouping = _ORDER[min(number, len(_ORDER) - 1)]
        await self.fetch()

    async def action_sort(self) -> None:
        await self.action_group((_ORDER.index(self._grouping) + 1) % len(_ORDER))

    async def action_stack(self) -> None:
        self._stacked_by = "client" if self._stacked_by == "model" else "model"
        await self.fetch()

    async def action_history(self) -> None:
        self._lately = not self._lately
        await self.fetch()

    def action_money(self) -> None:
        self._table.dollars = not self._table.dollars
        self._table.redraw()
        self.describe()

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.describe()

    def action_next_pane(self) -> None:
        self.body = self._habits if self.body is self._table and self._habits.length else self._table
        self.describe()
        self.set_focus(self.body)

    def action_previous_pane(self) -> None:
        self.action_next_pane()

    def action_parent(self) -> None:
        """Left in the chart is earlier, which is down in the table."""
        self._table.action_down()

    def action_sibling(self) -> None:
        self._table.action_up()

    async def action_drill(self) -> None:
        if self.body is self._habits and self._habits.advice:
            self.host.main.inspector.text("Advice", advice_lines(self._habits.advice, PERIOD, self.host.zone))
        else:
            await self.action_calls(by_conversation=self._grouping != "task")

    async def action_calls(self, by_conversation: bool = False) -> None:
        if (found := self._table.spending) and (bar := self._table.selected):
            about = (bar.label, {found.grouping: bar.key}, found.during)
            await self.host.main.inspector.open(partial(conversations_in if by_conversation else calls_in, *about))

    def _subject(self) -> str | None:
        bar, habit = self._table.selected, self._habits.selected
        if self.body is self._habits:
            return habit.worst_first()[0][1].run if habit else None
        return bar.key if bar and self._grouping == "task" else None

    async def action_conversation(self) -> None:
        if task := self._subject():
            await self.host.conversations.read(task)

    def action_diagnose(self) -> None:
        if task := self._subject():
            self.host.main.inspector.diagnose(task, "cost")

    def action_copy(self) -> None:
        bars = self._table.spending.bars if self._table.spending else []
        rows = ("\t".join((bar.label, *self._table.figures(bar.totals, 1000).values())) for bar in bars)
        self.app.copy_to_clipboard("\n".join(rows))
        self.say(COPIED)
