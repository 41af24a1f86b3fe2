"""Claude Code transcripts, from 1.0 on."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import ValidationError

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Bill, State, TaskUpdate, scoped
from agenteye.engine.parsing.collector import Collector, prompt_key
from agenteye.engine.parsing.framing import Record
from agenteye.engine.parsing.previews import decoded, reason_in, text_of
from agenteye.engine.parsing.prompts import name_from
from agenteye.engine.parsing.reader import Foreign, Reader
from agenteye.engine.parsing.telemetry import outrank_telemetry
from agenteye.engine.readers.claude import messages as api
from agenteye.engine.readers.claude import prompts
from agenteye.engine.readers.claude.copies import SIDE_QUESTION, ProgressRows, SideQuestion
from agenteye.engine.readers.claude.limits import book_limits, limited_until
from agenteye.engine.readers.claude.rows import BOOKKEEPING, Attachment, Row, decode_kind, decode_row
from agenteye.engine.readers.claude.tally import Tally
from agenteye.engine.readers.claude.tools import ToolCalls
from agenteye.engine.timestamps import parse_time

OLD_OUTPUT = "Older Claude Code logs keep start-of-stream output counts and omit helper calls"
_EVENTS = ("api-request", "call-started", "system", "cost-state", "ai-title", "custom-title")
_HELPERS = ("model-calls", "acompact", "aprompt_suggestion")
_OTHERS_KEYS = frozenset({"systemPayload", "provenance", "toolCallResult"})


class _Thread:
    """One agent's place in its conversation."""

    __slots__ = ("clock", "headless", "model", "ready_at", "replies", "state", "subagent", "task", "turn")

    def __init__(self, task: str, subagent: bool) -> None:
        self.task, self.subagent, self.headless = task, subagent, False
        self.clock = 0.0  # the latest time seen; rows are not in time order
        self.ready_at: float | None = None  # from when the model could have been working
        self.turn: str | None = None
        self.model: str | None = None
        self.replies = api.Replies()
        self.state: State | None = None


class ClaudeReader(Reader):
    name = "claude"

    def __init__(self, path: str, out: Collector) -> None:
        super().__init__(path, out)
        self._session = self.path.rpartition("/")[2].partition(".")[0]
        self._threads: Recent[tuple[str, str | None], _Thread] = Recent(200)
        self._chains: Recent[str, str] = Recent(500)  # 1.0 sidechains: row to the chain's first row
        self._began: float | None = None
        self._has_large_window = False
        self._tools, self._progress = ToolCalls(out), ProgressRows(out)
        self._side_question: SideQuestion | None = None
        self._titled: Literal["by the user", "by the client"] | None = None
        self._side_call: tuple[str | None, float | None] = (None, None)
        self._tally: Tally | None = None
        self._tallied: _Thread | None = None

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        kind, message = record.get("type"), record.get("message")
        # Other clients have taken over the envelope.
        if kind == "tool_result" or record.keys() & _OTHERS_KEYS or (isinstance(message, dict) and "parts" in message):
            return False
        if kind in ("user", "assistant") and isinstance(message, dict):
            return "session_id" not in record or "sessionId" in record
        if kind == "file-history-snapshot" or (kind == "summary" and "leafUuid" in record):
            return True
        known = isinstance(kind, str) and (kind in BOOKKEEPING or kind in _EVENTS)
        return "sessionId" in record and (known or "parentUuid" in record)

    def skim(self, records: Iterator[Record]) -> Record | None:
        if self._tally and self._tallied:
            # An agent is named after its first prompt, which therefore takes the full path.
            return self._tally.take(records, prompts=self._tallied.turn is not None)
        return next(records, None)

    def feed(self, record: bytes) -> None:
        if self._tally:
            self.flush()
        try:
            row = decode_row(record)
        except ValidationError:
            if decode_kind(record).type in ("user", "assistant", "cost-state"):
                raise
            raise Foreign from None
        if row.sessionId:
            self._session = row.sessionId
        at = parse_time(row.timestamp)
        self._began = self._began or at
        if row.gitBranch is not None:
            self.out.branch = api.branch_of(row.gitBranch)
        if row.agentId and row.agentId.startswith(SIDE_QUESTION):
            self._aside(row, api.agent_task_id(self._session, row.agentId), at)
        elif row.type == "assistant" and row.message:
            self._reply(row, row.message, at)
        elif row.type == "user" and row.message:
            self._user(row, row.message, at)
        elif row.type not in BOOKKEEPING:
            self._event(row, at)
        elif row.attachment and row.attachment.type == "model_call":
            self._compaction(row.attachment, at)
        elif row.type == "progress" and row.data:
            self._progress.take(row, self._session, at)
        elif row.attachment and row.attachment.identity and not row.isSidechain:
            self._window(self.out.task(self._session), "[1m]" in (row.attachment.identity.modelId or ""))
        elif self._tools.background and (ended := prompts.ended_task(text_of(decoded(row.content)))):
            self._tools.background.pop(ended[0], None)  # queued; it may reach the model in the middle of a turn

    def _aside(self, row: Row, task: str, at: float | None) -> None:
        if self._side_question is None or self._side_question.cursor.id != task:
            self._side_question = SideQuestion(self.out, task, self._session)
        if row.message and row.type in ("user", "assistant"):
            self._side_question.take(row, row.message, at)

    def _window(self, task: TaskUpdate, is_large: bool) -> None:
        if is_large or self._has_large_window:
            self._has_large_window, task.context_window = is_large, api.LARGE_WINDOW if is_large else 0

    def flush(self) -> None:
        if self._tally and self._tallied and (latest := self._tally.let_go()):
            self._tallied.clock = max(self._tallied.clock, latest)
            self.out.task(self._tallied.task).saw(latest)

    def _enter(self, row: Row, at: float | None) -> tuple[_Thread, TaskUpdate]:
        agent = row.agentId
        if row.isSidechain and not agent and row.uuid:
            agent = self._chains.put(row.uuid, self._chains.get(row.parentUuid or "", row.uuid))
        thread = self._threads.get((self._session, agent)) or self._new_thread(row, agent, at)
        task = self.out.task(thread.task)
        if at is not None:
            task.saw(at)
            if at > thread.clock:
                thread.clock = at
        elif not thread.clock:
            task.saw(self.out.file_time)
        if row.cwd and not (thread.turn or task.project):
            task.project = row.cwd
        task.branch = self.out.branch
        if row.entrypoint:
            thread.headless = row.entrypoint.startswith("sdk")
        return thread, task

    def _new_thread(self, row: Row, agent: str | None, at: float | None) -> _Thread:
        session = self._session
        thread = _Thread(api.agent_task_id(session, agent) if agent else session, bool(agent))
        task = self.out.task(thread.task)
        task.began = self._began
        if agent:
            task.likely_parent = session
            if agent.startswith(_HELPERS):
                task.name, task.housekeeping = agent.rpartition("-")[0][1:].replace("_", " "), True
            elif row.message and _text_in(row.message) == "Warmup":
                task.housekeeping = True
            else:
                self.out.subagent(thread.task, session, at)
        else:
            self.current_task = session
            outrank_telemetry(self.out, session)
        self.out.supersede(api.transcript_group(thread.task))
        return self._threads.put((session, agent), thread)

    def _become(self, thread: _Thread, task: TaskUpdate, state: State, detail: str | None = None) -> None:
        thread.state, task.asked_at, task.background = state, 0, 0
        task.become(state, thread.clock, detail)
        if state != "working" and thread.turn:
            turn = self.out.span(thread.turn, thread.task)
            turn.kind, turn.end, turn.status = "turn", thread.clock, "error" if state == "failed" else "ok"

    def _rest(self, thread: _Thread, task: TaskUpdate, background: int | None = None) -> None:
        """The turn is over. While its sub-agents work in the background, nothing is wanted of the user."""
        self._become(thread, task, "done" if thread.subagent or thread.headless else "waiting")
        if background is None:
            background = sum(parent == thread.task for parent in self._tools.background.values())
        if background and not thread.subagent:
            task.become("working", thread.clock)
            task.background = background

    def _reply(self, row: Row, message: api.Message, at: float | None) -> None:
        thread, task = self._enter(row, at)
        blocks = message.blocks
        if message.model == api.SYNTHETIC or row.isApiErrorMessage:
            self._local_reply(row, thread, task, " ".join(text_of(decoded(block.text)) for block in blocks))
            return
        out = self.out
        first_row = thread.replies.advance(message, row.requestId, row.parentUuid or thread.task, row.uuid or at)
        span = out.span(thread.replies.current, thread.task)
        span.kind, span.model, span.end, span.status = "model", message.model, at, "ok"
        if message.usage:
            api.book_usage(out, span, message.usage, row.advisorModel)
        if row.costUSD is not None:
            span.cost_usd = row.costUSD
        if first_row:
            span.parent = thread.turn
            span.start = at if at is None or thread.ready_at is None else min(thread.ready_at, at)
        for block in blocks:
            if block.type == "tool_use" and block.id:
                self._tools.ask(block, span, thread.turn, thread.headless, at)
                thread.replies.ask(block.id, out.safe_name(block.name or ""))
            elif out.detailed:
                api.book_text(out, span, block)
        span.asked, thread.model = tuple(thread.replies.asked.values()) or None, message.model
        if not self._tools.logs_starts and row.entrypoint is None:
            out.caveat(OLD_OUTPUT)
        if out.detailed:
            self._after_reply(message, blocks[-1].type if blocks else "text", thread, task)
        elif thread is not self._tallied and row.sessionId and (row.agentId or not row.isSidechain):
            # Now that the full path has seen this agent reply, its ordinary rows can take the short cut.
            self._tallied = thread
            self._tally = Tally(row.sessionId, row.agentId, thread.task, thread.replies, self._tools, out)

    def _after_reply(self, message: api.Message, last: str | None, thread: _Thread, task: TaskUpdate) -> None:
        thread.ready_at, task.model = thread.clock, message.model
        if last != "text" or message.stop_reason in ("tool_use", "pause_turn"):
            self._become(thread, task, "working")
        else:
            self._rest(thread, task)
            # Older versions log no stop reason: a tool call may yet follow this text.
            task.guess = message.stop_reason is None

    def _local_reply(self, row: Row, thread: _Thread, task: TaskUpdate, text: str) -> None:
        if row.isApiErrorMessage:
            self.out.note(thread.task, thread.clock, "error", text, row.uuid).span = thread.turn
            self._become(thread, task, "failed", text)
            task.limited_until = limited_until(row.quotaLimits, text, thread.clock)
            if row.quotaLimits:
                book_limits(self.out, row.quotaLimits, thread.clock)
        else:
            self._rest(thread, task)

    def _user(self, row: Row, message: api.Message, at: float | None) -> None:
        if row.agentId == "model-calls":
            return
        thread, task = self._enter(row, at)
        results = [block for block in message.blocks if block.tool_use_id]
        for block in results:
            self._tools.answer(row, block, self._session, thread.task, at)
        if row.isMeta or row.isCompactSummary:
            return
        thread.replies.hear(row.uuid or f"{thread.task} {at}", is_prompt=not results)
        thread.ready_at = at
        if results:
            self._become(thread, task, "working")
        else:
            self._prompt(prompts.without_context(_text_in(message)), thread, task, at)

    def _prompt(self, text: str, thread: _Thread, task: TaskUpdate, at: float | None) -> None:
        if text.startswith("[Request interrupted"):
            self._rest(thread, task)
            return
        if prompts.is_local(text):
            if text.startswith("<command-name>/exit<"):
                self._become(thread, task, "done")
                task.exited = True
            elif thread.state is None:
                self._rest(thread, task)
            return
        if ended := prompts.ended_task(text):
            agent, status = ended
            self._tools.background.pop(agent, None)
            self.out.task(api.agent_task_id(self._session, agent)).become(
                "failed" if status == "failed" else "done", at
            )
            text = f"Background task {status}"
        text = prompts.as_typed(text)
        if thread.turn is None:
            task.name, task.prompt_key = task.name or name_from(text), prompt_key(text)
            if thread.headless and not (thread.subagent or self._titled):
                task.title = task.name  # its stream, which has no prompt, may have named it first
        turn = self.out.span(scoped("turn", thread.replies.heard), thread.task)
        turn.kind, turn.name, turn.start = "turn", "turn", at
        self.out.input(turn, text)
        thread.turn = turn.id
        self._become(thread, task, "working")

    def _compaction(self, attachment: Attachment, at: float | None) -> None:
        """A side call is a pair of rows: what was sent, then what came."""
        if attachment.sent:
            self._side_call = (attachment.sent.model, at)
        if attachment.came and attachment.came.usage:
            span = self.out.span(scoped("side call", attachment.came.requestId or at), self._session)
            span.model, span.start = self._side_call
            span.kind, span.end, span.status = "model", at, "ok"
            span.compaction = attachment.source == "compact" or None
            span.name = "compaction" if span.compaction else text_of(attachment.source)
            api.book_usage(self.out, span, attachment.came.usage)

    def _event(self, row: Row, at: float | None) -> None:
        if row.type in ("ai-title", "custom-title"):
            if row.customTitle or self._titled != "by the user":
                self.out.task(self._session).title = row.customTitle or row.aiTitle
                self._titled = "by the user" if row.customTitle else "by the client"
            return
        if row.type not in _EVENTS:
            raise Foreign
        if row.agentId == "model-calls":
            return
        thread, task = self._enter(row, at)
        if row.type == "api-request":
            self._tools.logs_starts, thread.ready_at = True, at
            if thread.state == "working":
                task.asked_at = at
            if b"context-1m" in bytes(row.params):
                self._window(task, True)
        elif row.type == "call-started" and row.toolUseId and at is not None:
            self._tools.start(row.toolUseId, thread.task, at)
        elif row.type == "cost-state":
            self._exit(row, thread, task)
        elif row.type == "system":
            self._system(row, thread, task, at)

    def _exit(self, row: Row, thread: _Thread, task: TaskUpdate) -> None:
        if row.totalCostUSD is not None:
            # For a model that it does not know, the client takes another's rates.
            shares = () if row.hasUnknownModelCost else api.shares_of(row.modelUsage)
            lineage = str(row.startTime or self._session)
            self.out.bill(Bill(thread.task, lineage, thread.clock, row.totalCostUSD, shares))
        task.context_window = api.window_of(thread.model or "", row.modelUsage) or task.context_window
        self._tools.background.clear()
        if thread.state != "failed":
            task.become("done", thread.clock)
            task.exited, task.background = True, 0

    def _system(self, row: Row, thread: _Thread, task: TaskUpdate, at: float | None) -> None:
        if row.subtype == "api_error":
            # Any answer from the server has a status, and the client logs a broken connection as an empty object.
            error = decoded(row.error)
            unsaid = "connection error" if isinstance(error, dict) else "no reason was logged"
            text = f"API error: {reason_in(error) or unsaid}"
            self.out.note(thread.task, at, "error", text, row.uuid).span = thread.turn
        elif row.subtype == "compact_boundary":
            span = self.out.span(scoped("compacted", row.uuid or at), thread.task)
            span.kind, span.name, span.parent, span.compaction = "step", "compacted", thread.turn, True
            span.start, span.end, span.status = at, at, "ok"
            span.context = row.compactMetadata.postTokens if row.compactMetadata else None
        elif thread.state is None or (row.subtype == "turn_duration" and thread.state != "failed"):
            if row.pendingBackgroundAgentCount == 0:
                self._tools.background.clear()
            self._rest(thread, task, row.pendingBackgroundAgentCount)


def _text_in(message: api.Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(text_of(decoded(block.text)) for block in message.blocks).strip()
