"""agenteye: `top`, a profiler and an alarm for AI agents."""

__version__ = "0.1.0"
