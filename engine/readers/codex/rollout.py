"""Codex CLI rollouts, from the first bare ones on."""

import re
from typing import Any

from msgspec import ValidationError, convert

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Span, State, TaskUpdate, scoped
from agenteye.engine.parsing.agent_cursor import GLOBAL_ID_CHARS
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.previews import text_of, unwrapped
from agenteye.engine.parsing.reader import Foreign, Reader
from agenteye.engine.readers.codex.calls import ModelCalls
from agenteye.engine.readers.codex.items import outcome_of, rollout_group
from agenteye.engine.readers.codex.rows import Item, Line, Payload, decode_line, decode_payload
from agenteye.engine.timestamps import parse_time

TITLE_CALL = "Interactive Codex sessions make a title call that is in no log"
NO_COUNTS = "Codex logs from before September 2025 hold no token counts"
_WRAPPERS = ("session_meta", "turn_context", "token_usage_record", "event_msg", "response_item", "compacted")
_BOOKKEEPING = ("world_state", "inter_agent_communication_metadata")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call")
_BARE_ITEMS = ("message", "reasoning", *_CALLS, "function_call_output")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LOCK = re.compile(r"thread-writer-locks/([^/.]+)\.lock$")
_SCRIPTED_COMMAND = re.compile(r"tools\.exec_command\((\{.*\})\)(?:; ?text\(\w+\))?\)?;?\s*$", re.DOTALL)
_IDE_PREAMBLE = "## My request for Codex:"
# Copied history is written in one burst. No model answers this quickly.
_BURST_SECONDS = 0.1


class CodexReader(Reader):
    name = "codex"

    def __init__(self, path: str, out: Collector) -> None:
        super().__init__(path, out)
        name = self.path.rpartition("/")[2]
        named = _UUID.search(name.lower())
        self._reset(named[0] if named else name.partition(".")[0], None, None)

    def _reset(self, thread: str, header: Payload | None, origin: str | None) -> None:
        self._thread = self.current_task = thread
        self._headed = header is not None
        self._origin = origin  # the thread whose history this one may repeat
        self._calls = ModelCalls(self.out, thread, header, origin)
        self._own_from = 0  # rows with a lower ordinal are inherited
        self._in_first_burst = origin is not None
        self._replaying = self._has_turn_edges = self._unattended = self._named = False
        self._turn: str | None = None
        self._clock = 0.0
        self._open_calls: Recent[str, bool] = Recent(200)  # to whether a command inside has failed
        self._uses: Recent[str, int] = Recent(2000)  # of each id that is only a gateway's counter

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        wrapped = record.get("type") in _WRAPPERS and isinstance(record.get("payload"), dict)
        return wrapped or {"id", "timestamp", "instructions"} <= record.keys()

    @staticmethod
    def opens(record: dict[str, Any]) -> bool:
        return record.get("type") == "session_meta"

    @staticmethod
    def marker(path: str) -> str | None:
        lock = _LOCK.search(path)
        return lock[1] if lock else None

    def feed(self, record: bytes) -> None:
        line = decode_line(record)
        kind: str | None = line.type
        if kind in _BOOKKEEPING or line.record_type:
            return
        if kind in _WRAPPERS:
            payload = self._payload(line)
        elif kind in _BARE_ITEMS or (kind is None and line.id and line.timestamp):
            kind, payload = "response_item" if kind else "session_meta", decode_payload(record)
            self.out.caveat(NO_COUNTS)
        else:
            raise Foreign
        at = parse_time(line.timestamp) or self._clock or self.out.file_time
        if kind == "session_meta":
            self._header(payload, at)
        elif at - self._clock > _BURST_SECONDS:
            self._replaying = self._in_first_burst = False
        self._clock = max(self._clock, at)
        task = self.out.task(self._thread)
        task.saw(at)
        if line.ordinal is not None and line.ordinal < self._own_from:
            return
        if kind == "turn_context":
            self._calls.begin_request(payload.model, at)
            task.model = self._calls.model
        elif kind == "token_usage_record":
            self._calls.usage_record(payload, at)
        elif kind == "event_msg":
            self._event(payload, task, at)
        elif kind == "response_item":
            self._response_item(payload, task, at)
        elif kind == "compacted":
            span = self._span(scoped(self._thread, f"compacted {at}"), at, at)
            span.kind, span.name, span.compaction = "step", "compacted", True

    @staticmethod
    def _payload(line: Line) -> Payload:
        try:
            return decode_payload(line.payload)
        except ValidationError:
            # A kind of event that we do not know may use a field's name for something else.
            payload = unwrapped(line.payload)
            known = (None, "token_count", *_BARE_ITEMS)
            if isinstance(payload, dict) and payload.get("type") not in known:
                raise Foreign from None
            raise

    def _header(self, meta: Payload, at: float) -> None:
        thread = meta.id or self._thread
        if self._headed and (thread in (self._thread, self._origin) or self._replaying):
            self._replaying = thread != self._thread
            return
        spawn = meta.source.get("subagent") if isinstance(meta.source, dict) else None
        spawn = spawn.get("thread_spawn") if isinstance(spawn, dict) else None
        parent = meta.parent_thread_id or (convert(spawn, Payload).parent_thread_id if spawn else None)
        self._reset(thread, meta, meta.forked_from_id or parent)
        self._own_from = meta.subagent_history_start_ordinal or 0
        self._unattended = bool(parent) or meta.source == "exec" or meta.originator == "codex_exec"
        task = self.out.task(thread)
        task.began, task.project, task.parent = at, meta.cwd, parent
        task.title = (meta.agent_path or "").rpartition("/")[2] or meta.agent_nickname if parent else None
        task.become("working" if self._unattended else "waiting", at)
        self.out.supersede(rollout_group(thread))
        if parent:
            self.out.subagent(thread, parent, at)
        elif not self._unattended:
            self.out.caveat(TITLE_CALL)

    def _span(self, identity: str, start: float | None, end: float | None) -> Span:
        span = self.out.span(identity, self._thread)
        span.parent, span.start, span.end = self._turn, start, end
        if end is not None:
            span.status = "ok"
        return span

    def _become(self, task: TaskUpdate, state: State, detail: str | None = None) -> None:
        task.become(state, self._clock, detail)
        if state != "working" and self._turn:
            turn = self.out.span(self._turn, self._thread)
            turn.kind, turn.end, turn.status = "turn", self._clock, "error" if state == "failed" else "ok"

    def _rest(self, task: TaskUpdate) -> None:
        self._become(task, "done" if self._unattended else "waiting")

    def _event(self, event: Payload, task: TaskUpdate, at: float) -> None:
        kind = event.type
        if kind == "token_count" and event.info:
            task.context_window = event.info.model_context_window or task.context_window
            self._calls.token_count(event.info, at, self._replaying)
        elif kind in ("task_started", "turn_started"):
            task.context_window, self._has_turn_edges = event.model_context_window, True
            self._begin_turn(event.turn_id, task, at)
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            if event.error:
                text = text_of(event.error.get("message") if isinstance(event.error, dict) else event.error)
                self.out.note(self._thread, at, "error", text).span = self._turn
                self._become(task, "failed", text)
            else:
                self._rest(task)
        elif kind in ("error", "stream_error"):
            self.out.note(self._thread, at, "error", text_of(event.message)).span = self._turn
        elif kind == "user_message":
            self._prompt(text_of(event.message), task, at)
        elif kind == "item_completed" and event.item:
            self._item(event.item, task, at)
        elif kind == "collab_agent_spawn_end" and event.new_thread_id and event.call_id:
            self.out.task(event.new_thread_id).spawned_by = self._call_id(event.call_id)
        elif kind == "exec_command_end" and event.exit_code and event.call_id:
            self._fail(event.call_id)

    def _begin_turn(self, turn_id: str | None, task: TaskUpdate, at: float) -> None:
        self._turn = scoped("turn", turn_id) if len(turn_id or "") >= GLOBAL_ID_CHARS else scoped(self._thread, at)
        turn = self.out.span(self._turn, self._thread)
        turn.kind, turn.name, turn.start = "turn", "turn", at
        self._calls.begin_turn(self._turn, at)
        self._become(task, "working")

    def _prompt(self, text: str, task: TaskUpdate, at: float) -> None:
        if not self._has_turn_edges or self._turn is None:
            self._begin_turn(None, task, at)
        assert self._turn
        text = text.rpartition(_IDE_PREAMBLE)[2].strip()
        turn = self.out.span(self._turn, self._thread)
        turn.kind = "turn"
        self.out.input(turn, text)
        if not self._named and not self._replaying:
            self._named, task.name = True, text.partition("\n")[0]
            if self._unattended and not self._origin:
                task.title = task.name  # its stream, which has no prompt, may have named it first

    def _item(self, item: Item, task: TaskUpdate, at: float) -> None:
        if item.type == "UserMessage":
            self._prompt(text_of(item.content), task, at)
        elif item.type == "SubAgentActivity" and item.kind == "started" and item.agent_thread_id and item.id:
            self.out.task(item.agent_thread_id).spawned_by = self._call_id(item.id)
        elif item.id and (item.exit_code or item.status == "failed"):
            self._fail(item.id)

    def _call_id(self, call_id: str) -> str:
        """A counter repeats within a thread and between threads. Copied history keeps its origin's ids."""
        if len(call_id) >= GLOBAL_ID_CHARS and ":" not in call_id:
            return call_id
        owner = self._origin if self._origin and self._in_first_burst else self._thread
        return scoped(f"{owner} {self._uses.get(call_id, 1)}", call_id)

    def _fail(self, item_id: str) -> None:
        """A command that a script ran has an id of its own; it fails the script's call."""
        identity = self._call_id(item_id)
        if item_id.startswith("exec-"):
            identity = next(reversed(self._open_calls), "")
        if identity in self._open_calls:
            self._open_calls[identity] = True

    def _response_item(self, item: Payload, task: TaskUpdate, at: float) -> None:
        kind, reply = item.type or "", None
        if kind.endswith("_output") and item.call_id:
            self._call_output(item.call_id, item.output, at)
        elif kind in _CALLS:
            self._call(item, at)
            if not self._has_turn_edges:
                self._become(task, "working")
        elif kind == "message" and item.role == "assistant":
            reply = self.out.hold(text_of(item.content))
            if not self._has_turn_edges:
                self._rest(task)
                task.guess = True
        if kind in _CALLS or kind == "reasoning" or item.role == "assistant":
            self._calls.answered(at, reply)

    def _call(self, call: Payload, at: float) -> None:
        call_id = call.call_id or call.id or f"{call.type} {at}"
        identity = self._call_id(call_id)
        if identity != call_id and identity not in self._open_calls:
            self._uses.put(call_id, self._uses.get(call_id, 0) + 1)
            identity = self._call_id(call_id)
        # The provider runs a web search itself, and no output follows.
        span = self._span(identity, at, at if call.type == "web_search_call" else None)
        span.kind, span.name = "tool", call.name or (call.type or "").removesuffix("_call")
        arguments = call.arguments or call.input or call.action
        if isinstance(arguments, str) and "require_escalated" in arguments:
            span.gate = None if self._unattended else "likely"
        elif call.name == "request_user_input":
            span.gate = "question"
        script = _SCRIPTED_COMMAND.search(arguments) if isinstance(arguments, str) else None
        self.out.input(span, script[1] if script and arguments.count("tools.") == 1 else arguments)
        self._open_calls.put(identity, False)

    def _call_output(self, call_id: str, output: Any, at: float) -> None:
        span = self.out.span(self._call_id(call_id), self._thread)
        text, failed = outcome_of(output)
        span.end, span.status = at, "error" if self._open_calls.pop(span.id, False) or failed else "ok"
        if "rejected by user" in text[:40]:
            span.status = "denied"
        self.out.output(span, text)
        self._calls.tool_ended(at)
        if text.startswith('{"agent_id"') and isinstance(spawned := unwrapped(text), dict):
            self.out.task(text_of(spawned.get("agent_id"))).spawned_by = span.id
