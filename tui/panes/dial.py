"""The sampling dial."""

from rich.segment import Segment
from textual import events

from agenteye.tui.text import joined
from agenteye.tui.widgets import Line, Lines

STEP = 10
_CELLS = 20


class Dial(Lines):
    def __init__(self) -> None:
        super().__init__("dial")
        self._track_at = 0

    def lines(self, width: int, height: int) -> list[Line]:
        palette, rate, key = self.palette, self.host.monitor.sample, self.host.key_for
        # Where it has a frame, the frame names it.
        label = "" if self.styles.border_top[0] else "Sampling "
        filled = round(rate / 100 * _CELLS)
        self._track_at = len(label) + 1
        dial = [
            Segment(f" {label}", palette.text),
            Segment("━" * filled + "●", palette.accent),
            Segment("─" * (_CELLS - filled), palette.muted),
            Segment(f" {rate:g}%", palette.strong),
        ]
        keys = [Segment(f"{key('sample_more')}/{key('sample_less')}", palette.heading)]
        promise = [Segment("totals, alerts and errors stay whole", palette.muted)]
        self.entitle("Sampling")
        gap = Segment("  ", palette.text)
        return (
            [joined([dial, keys, promise], gap, width)]
            if height == 1
            else [joined([dial, keys], gap, width), [Segment(" ", palette.text), *promise]]
        )

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot and spot.y == 0 and 0 <= spot.x - self._track_at <= _CELLS:
            self.host.main.set_sample((spot.x - self._track_at) * 100 / _CELLS)

    def on_mouse_scroll_up(self) -> None:
        self.host.main.set_sample(self.host.monitor.sample + STEP)

    def on_mouse_scroll_down(self) -> None:
        self.host.main.set_sample(self.host.monitor.sample - STEP)
