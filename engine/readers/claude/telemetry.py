"""Claude Code's own OpenTelemetry: its events, and its traces, which are behind a beta switch."""

from agenteye.engine.model import Status, Usage, scoped
from agenteye.engine.parsing.telemetry import Signal, Telemetry
from agenteye.engine.readers.claude.messages import SPAWNING_TOOLS
from agenteye.engine.variants import variant_of

_PREFIX = "claude_code."
# The `query_source` of the conversation's calls, and of others that a transcript holds.
_CONVERSATION = ("repl_main_thread", "sdk")
_TRANSCRIBED = ("agent", "side_question")


class ClaudeTelemetry(Telemetry):
    client = "claude"

    def read(self, signal: Signal) -> bool:
        if not signal.name.startswith(_PREFIX):
            return False
        # The session's id can be switched off, and then nothing ties the calls to a transcript.
        session = signal.text("session.id") or signal.text("gen_ai.conversation.id") or "Claude Code telemetry"
        name = signal.name.removeprefix(_PREFIX)
        if name in ("api_request", "llm_request") and signal.succeeded:
            self._model(signal, session)
        elif name in ("api_error", "llm_request"):
            if not signal.traced:
                self.line(signal, session, "warning", f"API error: {signal.text('error') or 'no reason given'}")
        elif name in ("tool_result", "tool", "tool.execution", "tool_decision", "tool.blocked_on_user"):
            self._tool(signal, session, name)
        elif name == "user_prompt":
            self.prompt(signal, session)
        elif not signal.traced:
            self.line(signal, session, "debug", signal.name)
        return True

    def _model(self, signal: Signal, session: str) -> None:
        model, request, usage = signal.text("model"), signal.text("request_id"), _usage(signal)
        source = signal.text("query_source") or signal.text("query_source_safe") or _CONVERSATION[0]
        if source == "sdk":
            self.unattended.put(session, None)
        if source.startswith(_CONVERSATION):
            span = self.reply(signal, session, request or signal.id, model, usage)
            if window := signal.count("context_window_size"):
                self.out.task(session).context_window = window
        elif source.startswith(_TRANSCRIBED) or request is None:
            span = self.call(self.stand_in(signal, session, request or signal.id), signal, model, usage)
            span.name, span.aside = source, True
        else:
            # The few of these that a transcript holds have this id there.
            span = self.call(self.out.span(scoped("side call", request), session), signal, model, usage)
            span.name, span.compaction = ("compaction", True) if source == "compact" else (source, None)
            span.aside = True
        span.variant = variant_of(speed=signal.text("speed"), region=signal.text("inference_geo"))
        span.client_cost_usd = signal.number("cost_usd", 1e9)

    def _tool(self, signal: Signal, session: str, name: str) -> None:
        call, denied = signal.text("tool_use_id"), signal.text("decision") == "reject"
        if name in ("tool_decision", "tool.blocked_on_user") and not denied:
            self.working(session, signal.began)
            return
        # Without an id the several records of one call cannot be joined, so only its last counts.
        if call is None and name not in ("tool_result", "tool"):
            return
        status: Status = "denied" if denied else "ok" if signal.succeeded else "error"
        span = self.tool(signal, session, call or signal.id, signal.text("tool_name") or "tool", status)
        self.out.input(span, signal.text("tool_input") or signal.text("tool_parameters"))
        if error := signal.text("error") or signal.error:
            self.out.output(span, error)
        if span.name in SPAWNING_TOOLS and name in ("tool_result", "tool.execution") and status == "ok":
            self.out.subagent(span.id, session, span.start).stand_in = span.stand_in


def _usage(signal: Signal) -> Usage:
    written, hour = signal.count("cache_creation_tokens"), signal.number("cache_creation_1h_tokens")
    if hour is None:
        hour = written if signal.text("cache_ttl") == "1h" else 0
    read = signal.count("cache_read_tokens")
    return Usage(signal.count("input_tokens"), read, written, min(int(hour), written), signal.count("output_tokens"))
