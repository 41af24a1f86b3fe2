"""OpenTelemetry."""

from agenteye.engine.parsing.client import Client

CLIENT = Client(name=None, title="OpenTelemetry", formats=("opentelemetry",), unordered=True, traced=True)
