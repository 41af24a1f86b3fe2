"""agentfootprint's event files, in every tier, and its recordings."""

from typing import Any, ClassVar

from msgspec import Raw, Struct

from agenteye.engine.model import Level
from agenteye.engine.parsing.asking import Asking
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.documents import feed_each
from agenteye.engine.parsing.previews import decoded, text_of
from agenteye.engine.parsing.reader import Count, Foreign, Reader, decoder
from agenteye.engine.readers.agentfootprint.calls import ModelCalls
from agenteye.engine.readers.agentfootprint.events import PREFIX, Event, Meta, Payload
from agenteye.engine.readers.agentfootprint.runs import Run, Runs, Scope
from agenteye.engine.readers.agentfootprint.tools import ToolCalls
from agenteye.engine.timestamps import parse_time

DROPPED = "An agentfootprint recording says that it dropped events"
_REMARKS: dict[str, tuple[Level, str]] = {
    "error.retried": ("error", "Retrying after: {lastError}"),
    "error.recovered": ("info", "Recovered after a retry"),
    "error.circuit_changed": ("warning", "The circuit of {providerName} is {state}: {reason}"),
    "cost.limit_hit": ("warning", "Limit {kind} of {limit} passed ({action})"),
    "agent.budget_exhausted": ("warning", "Budget exhausted: {reason}"),
    "permission.halt": ("warning", "Halted at {target}: {reason}"),
}
_OPENING = ("agent.turn_start", "composition.enter")
# There are about a hundred types. The rest describe the context and change nothing that is shown.
_READ = frozenset({
    *_REMARKS, *_OPENING, "agent.run_configured", "agent.turn_end", "agent.iteration_start", "agent.iteration_end",
    "stream.llm_start", "stream.llm_end", "stream.token", "stream.tool_start", "stream.tool_progress",
    "stream.tool_end", "cost.tick", "error.fatal", "composition.exit", "pause.request", "pause.resume",
    "permission.check",
})  # fmt: skip


class _Events(Struct):
    events: list[Raw] | None = None


class _RunSummary(Struct):
    droppedEvents: Count = None


class _Recording(Struct):
    format: Any = None
    run: _RunSummary | None = None
    recording: _Events | None = None


_decode_event, _decode_payload = decoder(Event).decode, decoder(Payload).decode


class FootprintReader(Reader):
    name = "agentfootprint"
    signature: ClassVar[tuple[bytes, ...]] = (b'"agentfootprint.',)

    def __init__(self, path: str, out: Collector) -> None:
        super().__init__(path, out)
        self._forget()

    def _forget(self) -> None:
        self._runs = Runs(self.out, self.path.rpartition("/")[2])
        asking = Asking(self.out)
        self._calls, self._tools = ModelCalls(self.out, asking), ToolCalls(self.out, asking)
        self._paused: tuple[Run, Scope] | None = None

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return isinstance(record.get("type"), str) and record["type"].startswith(PREFIX)

    def feed(self, record: bytes) -> None:
        event = _decode_event(record)
        if not (isinstance(event.type, str) and event.type.startswith(PREFIX)):
            raise Foreign
        kind, meta = event.type.removeprefix(PREFIX), event.meta or Meta()
        if kind == "cost.tick":
            self._tick(meta, decoded(event.payload))
        elif kind in _READ:
            payload = _decode_payload(event.payload) if event.payload else Payload()
            if kind == "agent.run_configured":
                self._runs.configure(meta, payload)
            elif kind.startswith("pause."):
                self._pause(kind == "pause.request", meta, payload)
            else:
                self._event(kind, meta, payload)

    def _enter(self, meta: Meta, opening: bool = False) -> tuple[Run, Scope, float]:
        run = self._runs.of(meta, opening)
        scope = run.scope_of(meta.runtimeStageId or "")
        self.current_task = run.cursor.id
        return run, scope, scope.cursor.see(run.cursor.see(parse_time(meta.wallClockMs)))

    def _tick(self, meta: Meta, tick: Any) -> None:
        tick = tick if isinstance(tick, dict) else {}
        if meta.runtimeStageId is None and isinstance(tick.get("runtimeStageId"), str):
            meta.runtimeStageId = tick["runtimeStageId"]
        run, scope, at = self._enter(meta)
        self._calls.tick(run, scope, meta, tick, at)

    def _event(self, kind: str, meta: Meta, payload: Payload) -> None:
        run, scope, at = self._enter(meta, kind in _OPENING)
        if kind.startswith("stream."):
            self._stream(kind, run, scope, meta, payload, at)
        elif kind == "agent.turn_start":
            self._runs.open_turn(run, meta, at, payload.userPrompt)
        elif kind == "agent.iteration_start":
            scope.cursor.become("working")
        elif kind == "agent.iteration_end":
            self._tools.end_iteration(scope, meta, payload, at)
        elif kind == "agent.turn_end":
            scope = run.scope_of(meta.runtimeStageId or "", is_agent=True)
            self._calls.end_turn(run, scope, meta, payload, at)
            self._leave(run, scope, at, failed=False)
        elif kind == "composition.enter":
            self._runs.open_composition(run, meta, at, text_of(payload.name or payload.id or payload.kind))
        elif kind == "composition.exit":
            self._leave(run, run.scope_of(meta.runtimeStageId or "", is_agent=False), at, payload.status == "err")
        elif kind == "error.fatal":
            self._fail(run, scope, at, text_of(payload.error))
        elif kind in _REMARKS:
            level, template = _REMARKS[kind]
            fields = {name: text_of(getattr(payload, name)) for name in Payload.__struct_fields__ if name in template}
            self.out.note(scope.cursor.id, at, level, template.format(**fields)).span = scope.span
        elif payload.result in ("deny", "halt"):
            self._tools.refuse(scope, payload.target)
            text = f"Permission denied for {text_of(payload.target)}: {text_of(payload.rationale)}"
            self.out.note(scope.cursor.id, at, "warning", text.removesuffix(": ")).span = scope.span

    def _stream(self, kind: str, run: Run, scope: Scope, meta: Meta, payload: Payload, at: float) -> None:
        if kind == "stream.token":
            scope.cursor.streamed(at, text_of(payload.content))
        elif kind == "stream.llm_start":
            self._calls.start(scope, meta, payload, at)
        elif kind == "stream.llm_end":
            self._calls.end(run, scope, meta, payload, at)
            if scope.span is None and not payload.toolCallCount:
                scope.cursor.become("done", guess=True)  # a lone call, with no agent round it
        elif kind == "stream.tool_start":
            self._tools.start(run, scope, meta, payload, at)
        elif kind == "stream.tool_progress":
            self._tools.progress(scope, payload)
        else:
            self._tools.end(run, scope, meta, payload, at)

    def _leave(self, run: Run, scope: Scope, at: float, failed: bool) -> None:
        run.scopes.pop(scope.prefix, None)
        if scope is run.root:
            run.ended = True
        if scope.prefix and not scope.is_agent and scope.span:
            scope.cursor.close(scope.span, at, "error" if failed else "ok")
        elif not failed:
            scope.cursor.become("done")
        elif scope.cursor.state != "failed":
            scope.cursor.become("failed", "the composition ended in an error")
        if scope.prefix and run.root.span is None and not run.scopes:
            run.cursor.become("done", guess=True)  # the minimal tier does not log the composition's end

    def _fail(self, run: Run, scope: Scope, at: float, text: str) -> None:
        """No other event closes what it cuts short. Agents beside the one that failed may go on."""
        scope.cursor.error(at, text)
        self._calls.abandon(scope, at)
        self._tools.abandon(scope, at)
        if scope.prefix and scope.is_agent:
            scope.cursor.become("failed", text)
            run.scopes.pop(scope.prefix, None)
        if scope is run.root:
            for each in run.scopes.values():
                each.cursor.become("failed", text)
        if scope is run.root or not any(each.is_agent for each in run.scopes.values()):
            run.cursor.become("failed", text)
            run.ended = True

    def _pause(self, requested: bool, meta: Meta, payload: Payload) -> None:
        asked = payload.questionPayload if isinstance(payload.questionPayload, dict) else {}
        if requested:
            tool = self._tools.pause(asked.get("toolCallId"))
            self._paused = (tool.run, tool.scope) if tool else self._enter(meta)[:2]
        if self._paused is None:
            return
        run, scope = self._paused
        for cursor in (scope.cursor, run.cursor):
            cursor.see(parse_time(meta.wallClockMs))
            if requested:
                cursor.become("blocked", text_of(asked.get("question") or payload.reason) or "to go on")
            else:
                cursor.become("working")
        if not requested:
            self._runs.resuming, self._paused = run, None


class FootprintRecordingReader(FootprintReader):
    name = "agentfootprint-recording"
    signature = ()
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return "type" not in record and str(record.get("format")).startswith(f"{PREFIX}recording.")

    def feed(self, record: bytes) -> None:
        archive = decoder(_Recording).decode(record)
        if archive.format is None:
            raise Foreign
        if archive.recording is None or archive.recording.events is None:
            raise ValueError("a recording needs `recording.events`")
        if archive.run and archive.run.droppedEvents:
            self.out.caveat(DROPPED)
        self._forget()
        feed_each(archive.recording.events, super().feed, self.out)
