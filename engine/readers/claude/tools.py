"""The tool calls of a Claude Code transcript: asked for, perhaps held up by the user, started and answered."""

from typing import Any

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Dispatch, Span, scoped
from agenteye.engine.parsing.collector import Collector, prompt_key
from agenteye.engine.parsing.previews import decoded, text_of
from agenteye.engine.readers.claude import messages as api
from agenteye.engine.readers.claude.rows import Row

# These write `call-started` when they really begin, so without it they are probably awaiting approval.
_GUARDED_TOOLS = ("Bash", "Edit", "Write", "MultiEdit", "NotebookEdit")
_APPROVAL_SECONDS = 1.5


class ToolCalls:
    def __init__(self, out: Collector) -> None:
        # The client is new enough to log when a request or a call really starts.
        self.logs_starts = False
        self._out = out
        self._counters: Recent[str, str] = Recent(500)  # a gateway's id, to its latest span
        self._spawners: Recent[str, None] = Recent(200)
        self._started: Recent[str, float] = Recent(50)
        self._requested: Recent[str, float] = Recent(50)

    def ask(self, block: api.Block, reply: Span, turn: str | None, headless: bool, at: float | None) -> None:
        assert block.id
        span = self._out.span(api.tool_span_id(reply.id, block.id), reply.task)
        span.kind, span.name, span.parent, span.start = "tool", block.name, turn, at
        if span.id != block.id:
            self._counters.put(block.id, span.id)
        if not self._out.detailed:
            return
        self._out.input(span, block.input)
        if block.name in api.ASKING_TOOLS:
            span.gate = "question"
        elif block.name in api.SPAWNING_TOOLS:
            self._dispatch(span, decoded(block.input))
        elif block.name in _GUARDED_TOOLS:
            span.gate = "likely" if self.logs_starts and not headless else "possible"
        if self.logs_starts and at is not None:
            self._requested.put(block.id, at)
            self._mark_started(block.id, span.task)

    def _dispatch(self, span: Span, arguments: Any) -> None:
        self._spawners.put(span.id, None)
        if isinstance(arguments, dict) and span.start is not None:
            key, label = prompt_key(text_of(arguments.get("prompt"))), text_of(arguments.get("description"))
            self._out.dispatch(Dispatch(span.task, span.id, key, span.start, label or None))

    def start(self, call: str, task: str, at: float) -> None:
        self._started.put(call, at)
        self._mark_started(call, task)

    def _mark_started(self, call: str, task: str) -> None:
        """The request and its `call-started` come in either order; a gap between them was the user's."""
        if call in self._started and call in self._requested:
            requested, started = self._requested.pop(call), self._started.pop(call)
            span = self._out.span(self._counters.get(call, call), task)
            span.gate = "running"
            if started - requested > _APPROVAL_SECONDS:
                span.asked_at, span.start = requested, started

    def answer(self, row: Row, block: api.Block, session: str, task: str, at: float | None) -> None:
        call = block.tool_use_id
        assert call
        identity = call if api.is_unique(call) else self._counters.get(call) or scoped(session, call)
        span = self._out.span(identity, task)
        span.end, span.status = at, "error" if block.is_error else "ok"
        if not self._out.detailed:
            return
        self._requested.pop(call, None)
        if block.is_error and (row.toolDenialKind or b"doesn't want to" in bytes(block.content)[:40]):
            span.status = "denied"
        self._out.output(span, block.content)
        if span.id in self._spawners and bytes(row.toolUseResult).startswith(b"{"):
            spawned = api.decode_spawned(row.toolUseResult)
            if isinstance(spawned.agentId, str):
                child = self._out.task(api.agent_task_id(session, spawned.agentId))
                child.spawned_by, child.parent = span.id, None if task == session else task
                if spawned.status == "completed":
                    child.become("done", at)
