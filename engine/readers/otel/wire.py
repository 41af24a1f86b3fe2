"""OpenTelemetry's two JSON spellings, OTLP and the console exporter's, as one kind of span."""

import re
from base64 import b64decode
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from agenteye.engine.parsing.reader import Stamp, decoder
from agenteye.engine.timestamps import parse_time

TRACE_ID_BYTES, SPAN_ID_BYTES = 16, 8
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR")
_REMOTE_PARENT = 0x300  # "is known" and "is remote" among a span's flags
_ID = re.compile(r"[\w-]{1,64}")


class OtelSpan(NamedTuple):
    trace: str
    id: str
    parent: str | None
    name: str
    start: float
    end: float
    attributes: dict[str, Any]
    # None unless it failed.
    error: str | None
    # Its parent is in another process, which may never send us anything.
    remote_parent: bool = False
    events: "Sequence[SpanEvent]" = ()


class Value(Struct, gc=False, rename="camel"):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    bytes_value: str | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Map | None" = None

    def plain(self) -> Any:
        if self.array_value is not None:
            return [item.plain() for item in self.array_value.values or ()]
        if self.kvlist_value is not None:
            return attributes_of(self.kvlist_value.values)
        scalars = (self.string_value, self.int_value, self.double_value, self.bool_value, self.bytes_value)
        return next((scalar for scalar in scalars if scalar is not None), None)


class _Pair(Struct, gc=False):
    key: str = ""
    value: Value | None = None


class _Array(Struct, gc=False):
    values: list[Value] | None = None


class _Map(Struct, gc=False):
    values: list[_Pair] | None = None


class SpanEvent(Struct, gc=False, rename="camel"):
    name: str | None = None
    time_unix_nano: Stamp = None
    attributes: list[_Pair] | None = None


class _Status(Struct, gc=False):
    code: int | str | None = None
    message: str | None = None


class _Span(Struct, gc=False, rename="camel"):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str | None = None
    flags: int | None = None
    start_time_unix_nano: Stamp = None
    end_time_unix_nano: Stamp = None
    attributes: list[_Pair] | None = None
    events: list[SpanEvent] | None = None
    status: _Status | None = None


class LogRecord(Struct, gc=False, rename="camel"):
    time_unix_nano: Stamp = None
    observed_time_unix_nano: Stamp = None
    severity_number: int | str | None = None
    severity_text: str | None = None
    event_name: str | None = None
    body: Value | None = None
    attributes: list[_Pair] | None = None
    trace_id: str | None = None
    span_id: str | None = None


class _Scope(Struct, gc=False, rename="camel"):
    # Each is decoded by itself, so that a bad one does not take its batch with it.
    spans: list[Raw] | None = None
    log_records: list[Raw] | None = None


class _Resource(Struct, gc=False):
    attributes: list[_Pair] | None = None


class Group(Struct, gc=False, rename="camel"):
    """The spans or log records of one service."""

    resource: _Resource | None = None
    scope_spans: list[_Scope] | None = None
    scope_logs: list[_Scope] | None = None

    @property
    def service(self) -> str | None:
        return service_of(attributes_of(self.resource.attributes)) if self.resource else None

    def spans(self) -> list[Raw]:
        return [span for scope in self.scope_spans or () for span in scope.spans or ()]

    def logs(self) -> list[Raw]:
        return [log for scope in self.scope_logs or () for log in scope.log_records or ()]


class Request(Struct, gc=False, rename="camel"):
    resource_spans: list[Group] | None = None
    resource_logs: list[Group] | None = None
    resource_metrics: list[Raw] | None = None


decode_request, decode_log = decoder(Request).decode, decoder(LogRecord).decode
_decode_span = decoder(_Span).decode


def attributes_of(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or pair.value.plain() for pair in pairs or () if pair.value}


def service_of(resource: dict[str, Any]) -> str | None:
    name = resource.get("service.name")
    return name if isinstance(name, str) and not name.startswith("unknown_service") else None


def hex_id(text: str | None, size: int) -> str | None:
    """An id in lower-case hex, or None for an empty one. Protobuf's own JSON writer spells ids in base64."""
    if not text:
        return None
    if text.endswith("=") and len(raw := b64decode(text, b"-_")) == size:
        text = raw.hex()
    text = text.lower().removeprefix("0x")
    if not _ID.fullmatch(text):
        raise ValueError("a trace or span id is not hexadecimal")
    return text if text.strip("0") else None


def otlp_span(raw: Raw | bytes) -> OtelSpan:
    span = _decode_span(raw)
    error = None
    if span.status and span.status.code in _ERROR_CODES:
        raised = [attributes_of(event.attributes) for event in span.events or () if event.name == "exception"]
        error = _error_text(span.status.message, raised)
    return _checked(
        (span.trace_id, span.span_id, span.parent_span_id),
        span.name,
        (span.start_time_unix_nano, span.end_time_unix_nano),
        attributes_of(span.attributes),
        error,
    )._replace(remote_parent=(span.flags or 0) & _REMOTE_PARENT == _REMOTE_PARENT, events=span.events or ())


def is_console_span(record: dict[str, Any]) -> bool:
    context = record.get("context")
    return isinstance(context, dict) and "span_id" in context and "trace_id" in context and "start_time" in record


def console_span(record: dict[str, Any]) -> OtelSpan:
    context, status = record["context"], record.get("status") or {}
    error = None
    if status.get("status_code") in _ERROR_CODES:
        events = record.get("events") or ()
        raised = [event.get("attributes") or {} for event in events if event.get("name") == "exception"]
        error = _error_text(status.get("description"), raised)
    return _checked(
        (context["trace_id"], context["span_id"], record.get("parent_id")),
        record.get("name"),
        (record["start_time"], record.get("end_time")),
        dict(record.get("attributes") or {}),
        error,
    )


def _checked(
    ids: tuple[str, str, str | None],
    name: object,
    times: tuple[Stamp, Stamp],
    attributes: dict[str, Any],
    error: str | None,
) -> OtelSpan:
    trace, identity = hex_id(ids[0], TRACE_ID_BYTES), hex_id(ids[1], SPAN_ID_BYTES)
    if trace is None or identity is None:
        raise ValueError("a span needs a trace id and a span id")
    start, end = map(parse_time, times)
    start = start or end
    if not start:
        raise ValueError("a span needs a readable start or end time")
    parent = hex_id(ids[2], SPAN_ID_BYTES)
    parent = None if parent == identity else parent
    return OtelSpan(trace, identity, parent, str(name or "span"), start, max(end or 0, start), attributes, error)


def _error_text(message: object, raised: list[dict[str, Any]]) -> str:
    last = raised[-1] if raised else {}
    headline = ": ".join(str(last[key]) for key in ("exception.type", "exception.message") if last.get(key))
    return "\n".join(str(part) for part in (headline or message, last.get("exception.stacktrace")) if part)
