"""When the screen rings its bell and sends a desktop notice."""

from collections.abc import Callable

from agenteye.engine.alerts.alert import Alert
from agenteye.engine.changes import Listener
from agenteye.engine.monitor import Monitor
from agenteye.engine.outputs.attention import Attention
from agenteye.engine.outputs.throttle import AlertThrottle


class _Alerted(Listener):
    def __init__(self, throttle: AlertThrottle, ring: Callable[[str], None]) -> None:
        self._throttle, self._ring = throttle, ring

    def on_alert(self, alert: Alert, live: bool) -> None:
        if self._throttle.should_fire(alert, live):
            self._ring(f"agenteye {alert.kind}: {alert.message}")


def listen_for_alarms(monitor: Monitor, ring: Callable[[str], None]) -> None:
    """`ring` is called on the engine's thread: for an alert to wake for, and when an agent starts to need the user."""
    throttle = AlertThrottle(monitor.session.config.hooks, monitor.engine.clock)
    attention = Attention(monitor, lambda task, status: ring(f"agenteye {task.label[:60]}: {status.line}"))
    monitor.engine.listeners += [_Alerted(throttle, ring), attention]
