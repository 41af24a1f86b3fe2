"""What the outputs share: they listen to the engine, and say when they are in trouble."""

import time

from agenteye.engine.alerts.alert import Evidence
from agenteye.engine.alerts.causes import cause_of
from agenteye.engine.changes import Listener
from agenteye.engine.monitor import Monitor


class Output(Listener):
    """It is checked when it is made, and joined to a monitor that has not started yet."""

    monitor: Monitor

    def attach(self, monitor: Monitor) -> None:
        self.monitor = monitor
        # Made first, so that the rules have seen each batch before an output does.
        self.book = monitor.session.watchdog.book
        monitor.engine.listeners.append(self)

    def seconds_left(self, deadline_seconds: float) -> float:
        """For closing. The engine may have used some of the time for quitting."""
        left = self.monitor.quit_by - time.monotonic() if hasattr(self, "monitor") else deadline_seconds
        return min(max(left, 0), deadline_seconds)

    def troubles(self) -> list[str]:
        """Short lines for the screen. Any thread may ask."""
        return []

    def alert(self, sort: str, message: str, severity: float, times: int = 1) -> None:
        """Raises a failure of our own as an alert, or adds to the one that is open. On the engine's thread only."""
        now, message = self.monitor.engine.clock(), self.monitor.session.redactor.line(message)
        alert = self.book.ongoing("errors", None, sort, now)
        alert.add(Evidence(now, message))
        alert.message, alert.cause, alert.severity = message, cause_of(message), severity
        alert.count, alert.passing = alert.count + times, True
        self.book.publish(alert, live=True, lingers=True)
