"""The SDK. Its names are used as `agenteye.NAME`. With no callback it needs only the standard library."""

from agenteye.engine.errors import AgenteyeError
from agenteye.engine.sinks.file import FileSink
from agenteye.engine.sinks.sink import Sink
from agenteye.sdk import decorating as _decorating  # noqa: F401 (or its import would be some task's cost)
from agenteye.sdk.handle import Handle, attach, attach_from_environment, flush
from agenteye.sdk.logs import LogHandler
from agenteye.sdk.spans import Span, current_span, log, span, state
from agenteye.sdk.threads import bind
from agenteye.sdk.ticks import CostTick, StatusLine
from agenteye.sdk.vm import VmEye, VmFigures, vm_eye

__all__ = [
    "AgenteyeError",
    "CostTick",
    "FileSink",
    "Handle",
    "LogHandler",
    "Sink",
    "Span",
    "StatusLine",
    "VmEye",
    "VmFigures",
    "attach",
    "bind",
    "current_span",
    "flush",
    "log",
    "span",
    "state",
    "vm_eye",
]

attach_from_environment()
