"""Gemini CLI's own OpenTelemetry: its events and its traces."""

from agenteye.engine.model import Status, Usage, scoped
from agenteye.engine.parsing.telemetry import Signal, Telemetry
from agenteye.engine.readers.gemini.chat import Tokens

_PREFIX, _PROGRAM = "gemini_cli.", "gemini-cli"
# In the order of `Tokens`.
_COUNTS = tuple(f"{kind}_token_count" for kind in ("input", "output", "cached_content", "thoughts", "tool"))


class GeminiTelemetry(Telemetry):
    client = "gemini"

    def read(self, signal: Signal) -> bool:
        session = signal.text("gen_ai.conversation.id" if signal.traced else "session.id")
        if session is None:
            return False
        if signal.traced and signal.text("gen_ai.agent.name") == _PROGRAM:
            self._span(signal, session)
        elif not signal.traced and (signal.name.startswith(_PREFIX) or signal.service == _PROGRAM):
            self._event(signal, session, signal.name.removeprefix(_PREFIX))
        else:
            return False
        return True

    def _event(self, signal: Signal, session: str, name: str) -> None:
        if name == "api_response":
            self._model(signal, session)
        elif name == "tool_call":
            status: Status = "denied" if signal.text("decision") == "reject" else "ok" if signal.succeeded else "error"
            span = self.tool(signal, session, signal.id, signal.text("function_name") or "tool", status)
            self.out.input(span, signal.text("function_args"))
            if error := signal.text("error") or signal.text("error.message"):
                self.out.output(span, error)
        elif name == "agent.start":
            child = self.stand_in(signal, session, signal.id)
            child.subagent, child.start, child.count = True, signal.end, 0
        elif name == "user_prompt":
            self.prompt(signal, session)
        elif name == "api_error":
            reason = signal.text("error.message") or signal.text("error") or "no reason given"
            self.line(signal, session, "warning", f"API error: {reason}")
        else:
            self.line(signal, session, "debug", signal.name)

    def _model(self, signal: Signal, session: str) -> None:
        model, usage = signal.text("model"), Tokens(*map(signal.count, _COUNTS)).usage()
        role = signal.text("role") or "main"
        if signal.attributes.get("interactive") is False:
            self.unattended.put(session, None)
        if role == "main":
            self.reply(signal, session, signal.id, model, usage)
            return
        # A sub-agent has a chat file. Routing, compressing and the like are in none.
        if role.startswith("utility_"):
            span = self.out.span(scoped(session, signal.id), session)
        else:
            span = self.stand_in(signal, session, signal.id)
        span.name, span.aside = role, True
        self.call(span, signal, model, usage)

    def _span(self, signal: Signal, session: str) -> None:
        operation = signal.text("gen_ai.operation.name")
        if operation == "llm_call" and signal.succeeded:
            usage = Usage(signal.count("gen_ai.usage.input_tokens"), output=signal.count("gen_ai.usage.output_tokens"))
            # Spans tell neither what was cached nor what was thought.
            self.reply(signal, session, signal.id, signal.text("gen_ai.request.model"), usage).estimated = True
        elif operation == "tool_call":
            name = signal.text("gen_ai.tool.name") or "tool"
            span = self.tool(signal, session, signal.id, name, "ok" if signal.succeeded else "error")
            if signal.error:
                self.out.output(span, signal.error)
