"""Turns the body of an OTLP/HTTP request into OTLP/JSON lines, and writes the replies."""

from base64 import b64decode
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal, NamedTuple

import msgspec
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from agenteye.engine.parsing.framing import over_a_limit
from agenteye.engine.parsing.repair import mended
from agenteye.engine.readers.otel.wire import decode_log, decode_request, otlp_span, service_of

Signal = Literal["traces", "logs", "metrics"]
JSON, PROTOBUF = "application/json", "application/x-protobuf"
MAX_ITEMS = 100_000
# Opening a span reads its whole line again, so a batch is cut into lines of about this size.
_LINE_BYTES = 1 << 18
_IDS = ("traceId", "spanId", "parentSpanId")
# A service's name, and its spans or log records as JSON.
_Service = tuple[str | None, Iterator[bytes]]


class _Layout(NamedTuple):
    request: type[Message]
    response: type[Message]
    groups: str
    scopes: str
    items: str
    rejected: str


_LAYOUTS: dict[Signal, _Layout] = {
    "traces": _Layout(
        traces.ExportTraceServiceRequest,
        traces.ExportTraceServiceResponse,
        *("resourceSpans", "scopeSpans", "spans", "rejectedSpans"),
    ),
    "logs": _Layout(
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        *("resourceLogs", "scopeLogs", "logRecords", "rejectedLogRecords"),
    ),
    "metrics": _Layout(
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        *("resourceMetrics", "scopeMetrics", "metrics", "rejectedDataPoints"),
    ),
}


class Export(NamedTuple):
    lines: list[bytes]
    reply: bytes


class TooLarge(Exception):
    pass


def convert(signal: Signal, body: bytes, media_type: str) -> Export:
    """Raises ValueError for a body that is no export request, and `TooLarge` for one over a limit."""
    layout = _LAYOUTS[signal]
    lines: list[bytes] = []
    faults: list[str] = []
    count = 0
    try:
        for service, items in (_from_json if media_type == JSON else _from_protobuf)(signal, body):
            sound = []
            for item in items:
                if (count := count + 1) > MAX_ITEMS:
                    raise TooLarge(f"the body holds more than {MAX_ITEMS:,} {layout.items}")
                try:
                    (otlp_span if signal == "traces" else decode_log)(item)
                    sound.append(item)
                except ValueError as error:
                    # On a line of its own it is counted as unread and can be looked at.
                    faults.append(str(error)[:200])
                    lines.append(_line(layout, service, [item]))
            lines += (_line(layout, service, part) for part in _parts(sound))
    except (DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    except MemoryError:
        raise TooLarge("the body is too large for the memory at hand") from None
    reply = {"partialSuccess": {layout.rejected: str(len(faults)), "errorMessage": faults[0]}} if faults else {}
    if media_type == JSON:
        return Export(lines, msgspec.json.encode(reply))
    return Export(lines, ParseDict(reply, layout.response()).SerializeToString())


def status(message: str, media_type: str) -> bytes:
    """A `google.rpc.Status`, which opentelemetry-proto does not ship: its message is field 2."""
    if media_type == JSON:
        return msgspec.json.encode({"message": message})
    text = message.encode("ascii", "replace")[:127]  # so that its length is one byte
    return bytes((2 << 3 | 2, len(text))) + text


def _from_json(signal: Signal, body: bytes) -> Iterator[_Service]:
    if refusal := over_a_limit(body):
        raise TooLarge(f"the body {refusal.reason}")
    request = decode_request(mended(body.strip() or b"{}"))
    for group in {"traces": request.resource_spans, "logs": request.resource_logs}.get(signal) or ():
        items = group.spans() if signal == "traces" else group.logs()
        yield group.service, (msgspec.json.format(bytes(item), indent=-1) for item in items)


def _from_protobuf(signal: Signal, body: bytes) -> Iterator[_Service]:
    """Items are turned into JSON one by one, because as dictionaries they take ten times the room."""
    request: Any = _LAYOUTS[signal].request.FromString(body)
    for group in request.resource_spans if signal == "traces" else request.resource_logs if signal == "logs" else ():
        if signal == "traces":
            items = chain.from_iterable(scope.spans for scope in group.scope_spans)
        else:
            items = chain.from_iterable(scope.log_records for scope in group.scope_logs)
        service = service_of({pair.key: pair.value.string_value for pair in group.resource.attributes})
        yield service, map(_as_json, items)


def _as_json(message: Message) -> bytes:
    """OTLP/JSON departs from protobuf's own JSON in its ids and enums."""
    item = MessageToDict(message, use_integers_for_enums=True)
    for holder in (item, *item.get("links", ())):
        holder.update({key: b64decode(holder[key]).hex() for key in _IDS if key in holder})
    return msgspec.json.encode(item)


def _parts(items: list[bytes]) -> Iterator[list[bytes]]:
    part: list[bytes] = []
    size = 0
    for item in items:
        if part and size + len(item) > _LINE_BYTES:
            yield part
            part, size = [], 0
        part.append(item)
        size += len(item)
    if part:
        yield part


def _line(layout: _Layout, service: str | None, items: list[bytes]) -> bytes:
    """Of the resource only the name is kept: it is repeated on each line, and the rest could be large."""
    name = {"key": "service.name", "value": {"stringValue": service and service[:200]}}
    group = {"resource": {"attributes": [name]}, layout.scopes: [{layout.items: list(map(msgspec.Raw, items))}]}
    return msgspec.json.encode({layout.groups: [group]}) + b"\n"
