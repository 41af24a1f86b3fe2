"""Qwen Code's chats, and its sub-agents' own files. Only telemetry records cover every call, so those count."""

from typing import Any

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Dispatch, Span, Status, scoped
from agenteye.engine.parsing.collector import Collector, prompt_key
from agenteye.engine.parsing.dialogue import MAX_OPEN_TOOLS, Dialogue, began_before, fields_of, seconds_of
from agenteye.engine.parsing.previews import decoded, text_of
from agenteye.engine.parsing.reader import Foreign, Reader
from agenteye.engine.readers.qwen import records
from agenteye.engine.readers.qwen.records import Answer, Call, Outcome, Record, Response, Telemetry
from agenteye.engine.timestamps import parse_time

UNLOGGED = "Qwen Code logs omit its side calls, such as follow-up suggestions, and count cache writes as plain input"
_MAX_AGENTS = 200
_ASKING_TOOLS = ("ask_user_question", "exit_plan_mode")
# The log shows a call that awaits approval just as one that runs.
_GUARDED_TOOLS = ("run_shell_command", "edit", "write_file", "notebook_edit", "web_fetch")
_SPAWNING_TOOLS = ("agent", "task")
_SIDE_PROMPTS = ("compress-", "side-query:", "prompt_suggestion", "forked_query", "speculation")
_CANCELLED, _REFUSED = "[Operation Cancelled]", "User did not allow"


class QwenReader(Reader):
    name = "qwen"

    def __init__(self, path: str, out: Collector) -> None:
        super().__init__(path, out)
        self._agents: Recent[str, Dialogue] = Recent(_MAX_AGENTS)
        self._session = self.path.rpartition("/")[2].partition(".")[0]
        # The session that wrote the record at hand: in a fork, at first the one that was copied.
        self._writer = self._session
        # Telemetry has told of a call whose message is still to come.
        self._told = False
        self._last_calls: Recent[str, str] = Recent(_MAX_AGENTS)
        self._ends: Recent[str, tuple[float, Status]] = Recent(MAX_OPEN_TOOLS)
        self._compaction_metered = False

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        message = record.get("message")
        own = "systemPayload" in record or (isinstance(message, dict) and "parts" in message)
        return own and "uuid" in record and "sessionId" in record

    def feed(self, record: bytes) -> None:
        row = records.decode_record(record)
        if not (row.sessionId and row.uuid) or row.type not in ("user", "assistant", "tool_result", "system"):
            raise Foreign
        if row.type != "system" and (row.message is None or row.message.parts is None):
            raise Foreign
        self._session, self._writer = row.sessionId, (row.forkedFrom and row.forkedFrom.sessionId) or row.sessionId
        self.out.branch = row.gitBranch or None
        agent = self._agent(row.agentId, row)
        self.current_task = agent.id
        if row.type == "system":
            self._system(agent, row, row.uuid)
            return
        at = self._see(agent, row)
        if row.type == "user":
            self._prompt(agent, row, row.uuid, at)
        elif row.type == "assistant":
            self._reply(agent, row, row.uuid, at)
        else:
            for part in row.parts:
                if part.functionResponse:
                    self._result(agent, part.functionResponse, row.toolCallResult or Outcome(), at)

    def _agent(self, name: str | None, row: Record) -> Dialogue:
        identity = records.agent_id(self._writer, name) if name else self._session
        if agent := self._agents.get(identity):
            return self._agents.put(identity, agent)
        agent, at = Dialogue(self.out, identity, subagent=bool(name)), parse_time(row.timestamp)
        if not name:
            agent.task.project, agent.task.began = row.cwd, at
        else:
            agent.task.likely_parent = self._writer
            if name.startswith("managed-"):  # such as the one that keeps its memory files
                agent.task.housekeeping, agent.task.name = True, name
            else:
                self.out.subagent(identity, self._writer, at)
        return self._agents.put(identity, agent)

    def _see(self, agent: Dialogue, row: Record) -> float:
        at = agent.see(parse_time(row.timestamp))
        agent.task.branch = row.gitBranch or None
        if row.forkedFrom and not agent.subagent:
            agent.task.forked_at = at
        return at

    def _prompt(self, agent: Dialogue, row: Record, identity: str, at: float) -> None:
        text = row.payload().displayText or row.text()
        if agent.subagent and agent.turn is None:
            agent.task.prompt_key = prompt_key(text)
        agent.prompt(identity, at, text)

    def _reply(self, agent: Dialogue, row: Record, identity: str, at: float) -> None:
        usage = row.usageMetadata.usage() if row.usageMetadata else None
        text, calls = row.text(), [part.functionCall for part in row.parts if part.functionCall]
        if not agent.subagent:
            if not self._told:
                agent.call(scoped("qwen", identity), row.model, usage, None, at)
            self._told = False
            agent.task.context_window = row.contextWindowSize or None
            agent.forget_tools()
        elif usage and usage.total:
            agent.call(records.agent_call_id(agent.id, usage), row.model, usage, None, at)
        elif text or row.usageMetadata:
            agent.call(scoped("qwen", identity), row.model, None, None, at).count = 0  # its session's file counts it
        agent.say(text, row.text(thought=True))
        for index, call in enumerate(calls):
            name = call.id or str(index)
            scope = agent.id if agent.subagent else identity
            agent.asks_for(call.name)
            span = agent.open_tool(name, records.tool_id(scope, name), call.name, at, call.args)
            if self.out.detailed:
                self._inspect(agent, span, name, call)
        if agent.has_open_tools or not text:
            agent.become("working")
        else:
            agent.rest(guess=agent.subagent)  # a sub-agent's tool calls follow on lines of their own

    def _inspect(self, agent: Dialogue, span: Span, name: str, call: Call) -> None:
        if call.name in _ASKING_TOOLS:
            span.gate = "question"
        elif call.name in _SPAWNING_TOOLS:
            prompt = text_of(fields_of(call.args).get("prompt"))
            self.out.dispatch(Dispatch(span.task, span.id, prompt_key(prompt), span.start or 0.0))
        elif call.name in _GUARDED_TOOLS:
            span.gate, arguments = "possible", fields_of(call.args)
            span.timeout = seconds_of(arguments.get("timeout"), 1000)
            after = arguments.get("new_string", arguments.get("content"))
            agent.edit(name, arguments.get("file_path"), arguments.get("old_string"), after)

    def _result(self, agent: Dialogue, answer: Answer, outcome: Outcome, at: float) -> None:
        call, response = answer.id or outcome.callId or "0", answer.response or Response()
        error = text_of(decoded(response.error))
        status: Status = "error" if error or outcome.status == "error" else "ok"
        if outcome.status == "cancelled" or _CANCELLED in error[:200]:
            status = "denied" if _REFUSED in error[:300] else "cancelled"
        # Results of calls that run side by side are all written when the last one ends.
        end, told = self._ends.pop(call, (at, status))
        if status == "ok" and agent.is_editing(call):
            agent.diff(call, fields_of(outcome.resultDisplay).get("fileDiff"))
        agent.close_tool(call, end, "denied" if told == "denied" else status, error or response.output)
        given_up = status in ("cancelled", "denied") and _CANCELLED in error[:200] and not agent.subagent
        if given_up and not agent.has_open_tools:
            agent.rest(guess=True)
        else:
            agent.become("working")

    def _system(self, agent: Dialogue, row: Record, identity: str) -> None:
        if row.subtype == "ui_telemetry":
            if event := row.payload().uiEvent:
                self._telemetry(self._agent(event.agent, row) if event.agent else agent, event, row, identity)
        elif row.subtype == "custom_title":
            agent.task.title = row.payload().customTitle or None
        elif row.subtype == "chat_compression":
            at = self._see(agent, row)
            if not self._compaction_metered:
                agent.compacted(identity, at)
            self._compaction_metered = False
        elif row.subtype == "rewind":
            self.out.note(agent.id, self._see(agent, row), "info", "Rewound to an earlier message", identity)
            agent.interrupt()
        elif row.subtype == "turn_result" and row.payload().state == "cancelled":
            self._see(agent, row)
            agent.interrupt()

    def _telemetry(self, agent: Dialogue, event: Telemetry, row: Record, identity: str) -> None:
        kind = event.event.rpartition(".")[2]
        if kind not in ("api_response", "api_error", "tool_call"):
            return
        at = self._see(agent, row)
        start = began_before(at, event.duration_ms)
        in_conversation = not (agent.subagent or (event.prompt_id or "").startswith(_SIDE_PROMPTS))
        if agent.subagent:
            agent.task.title = event.subagent_task_name
        if kind == "tool_call":
            self._tool_ended(agent, event, identity, start, at)
        elif kind == "api_response":
            self._used(agent, event, in_conversation, identity, start, at)
        elif in_conversation:
            agent.fail(at, event.error_message or "The request failed", identity, guess=True)  # it may try again
        else:
            agent.error(at, event.error_message or "The request failed", identity)

    def _used(
        self, agent: Dialogue, event: Telemetry, in_conversation: bool, identity: str, start: float | None, at: float
    ) -> None:
        usage, own = event.usage(), scoped("qwen", identity)
        self.out.caveat(UNLOGGED)
        if (event.prompt_id or "").startswith("compress-"):
            agent.side_call(own, "compaction", event.model, usage, start, at).compaction = True
            self._compaction_metered = not agent.subagent
        elif agent.subagent:
            shared = records.agent_call_id(agent.id, usage)
            repeated = self._last_calls.get(agent.id) == shared
            self._last_calls.put(agent.id, shared)
            agent.call(own if repeated or not usage.total else shared, event.model, usage, start, at)
        elif in_conversation:
            agent.call(own, event.model, usage, start, at)
            self._told = True
        else:
            agent.side_call(own, "side call", event.model, usage, start, at)

    def _tool_ended(self, agent: Dialogue, event: Telemetry, identity: str, start: float | None, at: float) -> None:
        status: Status = "ok" if event.status == "success" else "cancelled" if event.status == "cancelled" else "error"
        status = "denied" if event.decision == "reject" else status
        if agent.subagent:  # not every sub-agent has a file of its own
            call = records.tool_id(agent.id, event.call_id or identity)
            agent.whole(call, "tool", event.function_name, start or at, at).status = status
            agent.asks_for(event.function_name)
        elif event.call_id:
            self._ends.put(event.call_id, (at, status))
