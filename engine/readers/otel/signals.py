"""Offers spans and log records to the clients that read their own telemetry."""

import importlib
import importlib.util
import pkgutil
from functools import cache
from typing import Any

from agenteye.engine import readers
from agenteye.engine.model import key_of, scoped
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.telemetry import Signal, Telemetry
from agenteye.engine.readers.otel.wire import OtelSpan, attributes_of
from agenteye.engine.timestamps import parse_time


@cache
def _kinds() -> tuple[type[Telemetry], ...]:
    for info in pkgutil.iter_modules(readers.__path__, f"{readers.__name__}."):
        if info.ispkg and importlib.util.find_spec(f"{info.name}.telemetry"):
            importlib.import_module(f"{info.name}.telemetry")
    return tuple(Telemetry.__subclasses__())


class Signals:
    def __init__(self, out: Collector) -> None:
        self._clients = [kind(out) for kind in _kinds()]

    def take_span(self, span: OtelSpan, service: str | None) -> bool:
        identity, parent = scoped(span.trace, span.id), span.parent and scoped(span.trace, span.parent)
        events = tuple(
            _event(event.name or "", parse_time(event.time_unix_nano) or span.end, attributes, service, traced=True)
            for event in span.events
            if (attributes := attributes_of(event.attributes))
        )
        parts = (span.attributes, service or "", True, parent, span.error, events)
        return self._take(Signal(span.name, identity, span.start, span.end, *parts))

    def take_log(self, body: str, at: float, attributes: dict[str, Any], service: str | None) -> bool:
        return self._take(_event(body, at, attributes, service, traced=False))

    def _take(self, signal: Signal) -> bool:
        return any(client.read(signal) for client in self._clients)


def _event(body: str, at: float, attributes: dict[str, Any], service: str | None, traced: bool) -> Signal:
    """Some clients put the event's whole name in its body, and only the last part in `event.name`."""
    name = str(attributes.get("event.name") or body)
    name = body if body.endswith(f".{name}") else name
    identity = key_of(f"{name} {at:.6f} {sorted(attributes.items())}")
    return Signal(name, f"{identity:x}", at, at, attributes, service or "", traced)
