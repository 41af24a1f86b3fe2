"""Failures that the user can act on. Each is shown as one line, never as a traceback."""

from collections.abc import Sequence


class AgenteyeError(Exception):
    """A source or an output failed."""

    exit_status = 1

    def __init__(self, message: str = "", listing: Sequence[str] = ()) -> None:
        """`listing` is shown below the message, such as the things that could be meant."""
        super().__init__(message)
        self.listing = listing


class UsageError(AgenteyeError):
    """An option or the config is wrong."""

    exit_status = 2


class HistoryError(AgenteyeError):
    """The history cannot be used. The logs can still answer."""

    def __init__(self, path: str | None, reason: str, damaged: bool = False) -> None:
        """`path` is None for a temporary history."""
        super().__init__(f"cannot use {f'the history {path}' if path else 'a temporary file'}: {reason}")
        self.path, self.reason, self.damaged = path, reason, damaged


def reason_of(error: BaseException) -> str:
    """The cause of an error without Python's errno and path decoration."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
