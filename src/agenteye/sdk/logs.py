"""Passes the standard library's log records on as log events."""

import logging

from agenteye.sdk.hub import hub
from agenteye.sdk.spans import log


class LogHandler(logging.Handler):
    """Each record, with its traceback if it has one, goes to the span that is current where it was logged."""

    def emit(self, record: logging.LogRecord) -> None:
        if hub.handles:
            try:
                message = self.format(record)
            except Exception:
                self.handleError(record)
            else:
                log(message, record.levelno)

    def createLock(self) -> None:
        """No lock: a caller that waits for room in a queue must not keep a sink that logs from making it."""
        self.lock = None

    def handle(self, record: logging.LogRecord) -> bool:
        if passed := self.filter(record):
            self.emit(passed if isinstance(passed, logging.LogRecord) else record)
        return bool(passed)
