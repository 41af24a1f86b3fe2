"""Turns the body of an OTLP/HTTP request into OTLP/JSON lines, and writes the replies."""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from agenteye.engine.records.otel_wire import decode_log, decode_request, otlp_span
from agenteye.engine.records.repair import loads

Signal = Literal["traces", "logs", "metrics"]
JSON, PROTOBUF = "application/json", "application/x-protobuf"
# Opening a span reads its whole line again, so a batch is cut into lines of about this size.
_LINE_BYTES = 1 << 18
_IDS = ("traceId", "spanId", "parentSpanId")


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


def convert(signal: Signal, body: bytes, media_type: str) -> Export:
    """Raises ValueError for a body that is no export request."""
    layout = _LAYOUTS[signal]
    try:
        request = _from_json(body) if media_type == JSON else _from_protobuf(layout, body)
    except (DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    lines: list[bytes] = []
    faults: list[str] = []
    for group in () if signal == "metrics" else request.get(layout.groups) or ():
        resource, sound = _service_only(group.get("resource")), []
        for item in (item for scope in group.get(layout.scopes) or () for item in scope.get(layout.items) or ()):
            encoded = msgspec.json.encode(_with_hex_ids(item) if media_type == PROTOBUF else item)
            try:
                (otlp_span if signal == "traces" else decode_log)(encoded)
                sound.append(encoded)
            except (ValueError, RecursionError) as error:
                # On a line of its own it is counted as unread and can be looked at.
                faults.append(str(error)[:200])
                lines.append(_line(layout, resource, [encoded]))
        lines += (_line(layout, resource, part) for part in _parts(sound))
    partly = {layout.rejected: str(len(faults)), "errorMessage": faults[0]} if faults else None
    if signal == "metrics" and request.get(layout.groups):
        partly = {"errorMessage": "agenteye reads traces and logs, and drops metrics"}
    reply = {"partialSuccess": partly} if partly else {}
    if media_type == JSON:
        return Export(lines, msgspec.json.encode(reply))
    return Export(lines, ParseDict(reply, layout.response()).SerializeToString())


def status(message: str, media_type: str) -> bytes:
    """A `google.rpc.Status`, which opentelemetry-proto does not ship: its message is field 2."""
    if media_type == JSON:
        return msgspec.json.encode({"message": message})
    text = message.encode("ascii", "replace")[:127]  # so that its length is one byte
    return bytes((2 << 3 | 2, len(text))) + text


def _from_json(body: bytes) -> dict[str, Any]:
    request = loads(body) if body.strip() else {}
    decode_request(msgspec.json.encode(request))  # only to check its shape
    return dict(request)


def _from_protobuf(layout: _Layout, body: bytes) -> dict[str, Any]:
    return MessageToDict(layout.request.FromString(body), use_integers_for_enums=True)


def _with_hex_ids(item: dict[str, Any]) -> dict[str, Any]:
    """OTLP/JSON departs from protobuf's own JSON in its ids."""
    for holder in (item, *item.get("links", ())):
        holder.update({key: b64decode(holder[key]).hex() for key in _IDS if key in holder})
    return item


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


def _line(layout: _Layout, resource: dict[str, Any], items: list[bytes]) -> bytes:
    scope = {layout.items: list(map(msgspec.Raw, items))}
    return msgspec.json.encode({layout.groups: [{"resource": resource, layout.scopes: [scope]}]}) + b"\n"


def _service_only(resource: dict[str, Any] | None) -> dict[str, Any]:
    """A resource is repeated on each line, so the rest of it could multiply a body's size."""
    pairs = (resource or {}).get("attributes") or ()
    return {"attributes": [pair for pair in pairs if pair.get("key") == "service.name" and len(str(pair)) < 500][:1]}
