"""agenteye: `top`, a profiler and an alarm for AI agents.

The SDK's names load on first use, because every start of the command passes through here.
"""

import os

__version__ = "0.1.0"

# In a checkout without symbolic links, or an unpacked sdist, the engine, screen and themes are two folders up.
if not os.path.isdir(os.path.join(__path__[0], "engine")):
    __path__.append(os.path.dirname(os.path.dirname(__path__[0])))

TYPE_CHECKING = False  # Importing `typing` would cost more than all the rest.
if TYPE_CHECKING:
    from agenteye.sdk import *  # noqa: F403
else:
    __all__ = [
        *("AgenteyeError", "CostTick", "FileSink", "Handle", "LogHandler", "Sink", "Span", "StatusLine", "VmEye"),
        *("VmFigures", "attach", "bind", "current_span", "flush", "log", "span", "state", "vm_eye"),
    ]

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'agenteye' has no attribute {name!r}")
        import agenteye.sdk as sdk

        globals().update({each: getattr(sdk, each) for each in __all__})
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
