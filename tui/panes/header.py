"""The header: totals and rates on one line, who is doing what and the sources' health on the other."""

import time

from rich.segment import Segment
from rich.style import Style

from agenteye.engine import units
from agenteye.engine.ingest.delivery import Health
from agenteye.engine.views.snapshot import Snapshot
from agenteye.engine.views.task_rows import URGENCY
from agenteye.tui.panes.tasks import state_look
from agenteye.tui.text import joined, sparkline, width_of
from agenteye.tui.widgets import Line, Lines

_PROGRESS_CELLS = 10
# Hosts that are out of reach are named up to this many, then counted.
_NAMED_HOSTS = 2


class Header(Lines):
    def __init__(self) -> None:
        super().__init__("header")
        self.snapshot: Snapshot | None = None
        self.dollars_first, self.paused = True, False

    def lines(self, width: int, height: int) -> list[Line]:
        palette, snapshot = self.palette, self.snapshot
        name = [Segment(" agenteye", palette.heading)]
        if snapshot is None:
            return [name, [Segment(" Starting…", palette.muted)]]
        gap = Segment("  ", palette.text)
        health = joined(self._health(snapshot), gap, width - 2)
        states = joined(self._states(snapshot), gap, width - width_of(health) - 4)
        filler = Segment(" " * (width - width_of(states) - width_of(health) - 2), palette.text)
        figures = self._figures(snapshot, minutes=0 if width < 100 else 10 if width < 150 else 20)
        return [joined([name, *figures], gap, width), [Segment(" ", palette.text), *states, filler, *health]]

    def _figure(self, label: str, value: str, style: Style | None = None, spark: str = "") -> Line:
        palette = self.palette
        line = [Segment(f"{label} " if label else "", palette.muted), Segment(value, style or palette.text)]
        return [*line, Segment(f" {spark}", style or palette.accent)] if spark else line

    def _figures(self, snapshot: Snapshot, minutes: int) -> list[Line]:
        palette, totals, rates = self.palette, snapshot.totals, snapshot.rates
        first, second = (palette.strong, palette.text) if self.dollars_first else (palette.text, palette.strong)
        cost = self._figure("", units.dollars(totals.cost_usd, floor=totals.unpriced_calls > 0), first)
        if totals.cost_usd is None:
            cost = self._figure("", "$? unpriced", first)
        tokens = [Segment(units.count(totals.tokens), second), Segment(" tokens", palette.muted)]
        errors = units.UNKNOWN if rates.error_share is None else f"{rates.error_share:.0%}"
        burn = f"{units.dollars(rates.usd_per_hour)}/h" if totals.cost_usd is not None else units.UNKNOWN
        return [
            *(
                (cost + self._budget(totals.cost_usd), tokens)
                if self.dollars_first
                else (tokens, cost + self._budget(totals.cost_usd))
            ),
            self._figure("burn", burn, spark=sparkline(rates.spend_by_minute[-minutes:]) if minutes else ""),
            self._figure(
                "errors",
                errors,
                palette.error if (rates.error_share or 0) >= 0.1 else None,
                sparkline(rates.errors_by_minute[-minutes:]) if minutes else "",
            ),
            self._figure("latency", units.duration(rates.latency)),
            self._figure("", f"{units.plural(totals.model_calls, 'call')}", palette.muted),
        ]

    def _budget(self, spent: float | None) -> Line:
        budget, palette = self.host.config.budget, self.palette
        if budget.total is None:
            return []
        limit, spent = units.dollars(budget.total), spent or 0
        if spent > budget.total:
            return [Segment(f" OVER {limit}", palette.alarm)]
        if budget.total and spent >= budget.total * budget.warn_share:
            return [Segment(f" {spent / budget.total:.0%} of {limit}", palette.warning)]
        return [Segment(f" of {limit}", palette.muted)]

    def _states(self, snapshot: Snapshot) -> list[Line]:
        counts = snapshot.table.states
        looks = ((state, *state_look(state, self.palette)) for state in URGENCY if counts.get(state))
        parts = [[Segment(f"{glyph} {counts[state]} {state}", style)] for state, glyph, style in looks]
        return parts or [[Segment("no agent is at work", self.palette.muted)]] * (snapshot.progress is None)

    def _health(self, snapshot: Snapshot) -> list[Line]:
        """The most pressing first, since what does not fit is left out."""
        palette, key = self.palette, self.host.key_for
        down = [health for health in snapshot.health if health.state == "down"]
        connecting = [health.host for health in snapshot.health if health.trouble == "connecting"]
        hosts = sum(bool(health.host) for health in snapshot.health)
        notices: list[tuple[object, str, Style]] = [
            (self.paused, "‖ PAUSED", palette.warning + Style(bold=True)),
            *((True, _outage(health), palette.alarm) for health in down[:_NAMED_HOSTS]),
            (any(health.needs_login for health in down), f"log in with {key('login')}", palette.heading),
            (connecting, f"connecting to {', '.join(connecting[:_NAMED_HOSTS])}", palette.warning),
            (
                any(each.trouble and each.state == "live" for each in snapshot.health),
                f"a path is missing ({key('sources')})",
                palette.warning,
            ),
            (len(down) > _NAMED_HOSTS, f"+{len(down) - _NAMED_HOSTS} down", palette.alarm),
            (snapshot.progress is not None, _loading(snapshot.progress or 0), palette.warning),
            (snapshot.unread, f"{snapshot.unread:,} unread ({key('unread')})", palette.warning),
            *((True, trouble, palette.warning) for trouble in self.host.troubles()),
            (snapshot.totals.unpriced_calls, f"{snapshot.totals.unpriced_calls:,} unpriced", palette.warning),
            (snapshot.unlogged_usd, f"+{units.dollars(snapshot.unlogged_usd)} unlogged", palette.muted),
            (snapshot.short, f"lower bound ({key('sources')})", palette.muted),
            (hosts, f"{hosts - len(down) - len(connecting)}/{hosts} hosts", palette.good),
            (all(health.state == "ended" for health in snapshot.health), "input ended", palette.muted),
            (snapshot.progress is None, f"{'✓ ' * (not down)}{units.plural(snapshot.files, 'log')}", palette.muted),
        ]
        return [[Segment(text, style)] for shown, text, style in notices if shown]

    async def on_click(self) -> None:
        await self.screen.run_action("ledger")


def _outage(health: Health) -> str:
    return f"✗ {health.host} down {units.age(time.time() - (health.down_since or time.time()))}"


def _loading(progress: float) -> str:
    done = int(progress * _PROGRESS_CELLS)
    return f"partial: loading {'█' * done}{'░' * (_PROGRESS_CELLS - done)} {progress:.0%}"
