"""Failures that the user can act on. Each is shown as one line, never as a traceback."""


class AgenteyeError(Exception):
    """A source or an output failed."""

    exit_status = 1


class UsageError(AgenteyeError):
    """An option or the config is wrong."""

    exit_status = 2


def reason_of(error: BaseException) -> str:
    """The cause of an error without Python's errno and path decoration."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
