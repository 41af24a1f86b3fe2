"""Codex's own OpenTelemetry: its events, and the traces of its insides."""

from typing import NamedTuple

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Usage
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.telemetry import Signal, Telemetry
from agenteye.engine.readers.codex.items import CodexUsage, outcome_of
from agenteye.engine.variants import variant_of

_PREFIX = "codex."
_EVENT_COUNTS = ("input_token_count", "cached_token_count", "cache_write_token_count", "output_token_count")
_SPAN_COUNTS = tuple(
    f"gen_ai.usage.{kind}_tokens" for kind in ("input", "cache_read.input", "cache_write.input", "output")
)
_MAX_SPANS, _MAX_WAITING, _MAX_DEPTH = 2000, 200, 50


class _Ancestor(NamedTuple):
    parent: str | None
    start: float
    model: str | None
    thread: str | None


class _Call(NamedTuple):
    """A span with usage. Only the spans above it name its model and thread, and those end later."""

    signal: Signal
    usage: Usage
    model: str | None = None
    thread: str | None = None


class CodexTelemetry(Telemetry):
    client = "codex"

    def __init__(self, out: Collector) -> None:
        super().__init__(out)
        self._spans: Recent[str, _Ancestor] = Recent(_MAX_SPANS)
        self._threads: Recent[str, str] = Recent(_MAX_WAITING)  # by turn
        self._waiting: Recent[str, list[_Call]] = Recent(_MAX_WAITING)  # by the span that is awaited
        self._sent_at: Recent[str, float] = Recent(_MAX_WAITING)  # by thread

    def read(self, signal: Signal) -> bool:
        if not signal.traced:
            if signal.name.startswith(_PREFIX):
                self._event(signal)
            return signal.name.startswith(_PREFIX)
        # Rust's tracing library times every span so, which tells them from those of a like-named program.
        if "codex" not in signal.service.lower() or "busy_ns" not in signal.attributes:
            return False
        self._span(signal)
        return True

    def _event(self, signal: Signal) -> None:
        thread, name = signal.text("conversation.id"), signal.name.removeprefix(_PREFIX)
        if thread is None:
            self.line(signal, None, "debug", signal.name)
        elif signal.text("event.kind") == "response.completed" and _EVENT_COUNTS[0] in signal.attributes:
            timed = signal._replace(start=min(self._sent_at.pop(thread, signal.end), signal.end))
            span = self.reply(timed, thread, signal.id, signal.text("model"), _usage(signal, _EVENT_COUNTS))
            span.variant = variant_of(tier=signal.text("service_tier"))
        elif name == "tool_result":
            self._tool(signal, thread)
        elif name == "conversation_starts":
            if signal.text("approval_policy") == "never":
                self.unattended.put(thread, None)
        elif name == "user_prompt":
            self.prompt(signal, thread)
        elif error := signal.text("error.message"):
            self.line(signal, thread, "warning", error)
        elif name in ("api_request", "websocket_request"):
            self._sent_at.put(thread, signal.began)
        elif name == "tool_decision":
            self.working(thread, signal.end)
        elif name not in ("sse_event", "websocket_event"):  # there is one for each streamed word
            self.line(signal, thread, "debug", signal.name)

    def _tool(self, signal: Signal, thread: str) -> None:
        text, failed = outcome_of(signal.text("output") or "")
        name, server = signal.text("tool_name") or "tool", signal.text("mcp_server")
        name = f"mcp__{server}__{name}" if server and not name.startswith("mcp__") else name
        span = self.tool(signal, thread, signal.id, name, "ok" if signal.succeeded and not failed else "error")
        self.out.input(span, signal.text("arguments"))
        self.out.output(span, text)

    def _span(self, signal: Signal) -> None:
        for event in signal.events:
            if event.name in ("codex.tool_result", "codex.conversation_starts") and event.text("conversation.id"):
                self._event(event)
        turn, thread = signal.text("turn.id") or signal.text("turn_id"), signal.text("conversation.id")
        if turn and thread:
            self._threads.put(turn, thread)
        thread = thread or self._threads.get(turn or "")
        self._spans.put(signal.id, _Ancestor(signal.parent, signal.start, signal.text("model"), thread))
        calls = self._waiting.pop(signal.id, [])
        if _SPAN_COUNTS[0] in signal.attributes:
            calls.append(_Call(signal._replace(attributes={}, events=()), _usage(signal, _SPAN_COUNTS)))
        for call in calls:
            self._climb(call, signal.id)

    def _climb(self, call: _Call, identity: str | None) -> None:
        for _ in range(_MAX_DEPTH):
            if identity is None or (call.model and call.thread):
                break
            if (above := self._spans.get(identity)) is None:
                self._waiting.put(identity, [*self._waiting.get(identity, ())[-_MAX_WAITING:], call])
                return
            if above.model and not call.model:  # the span of the request itself
                call = call._replace(signal=call.signal._replace(start=above.start), model=above.model)
            call, identity = call._replace(thread=call.thread or above.thread), above.parent
        self.reply(call.signal, call.thread or "Codex telemetry", call.signal.id, call.model, call.usage)


def _usage(signal: Signal, keys: tuple[str, ...]) -> Usage:
    return CodexUsage(*map(signal.count, keys)).tokens()
