"""Rows that repeat another log's: a sub-agent's in its parent's progress, and a parent's in a side question."""

from msgspec import Struct, ValidationError

from agenteye.engine.bounded import Recent
from agenteye.engine.model import scoped
from agenteye.engine.parsing.agent_cursor import AgentCursor
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.previews import decoded, text_of
from agenteye.engine.parsing.prompts import name_from
from agenteye.engine.parsing.reader import decoder
from agenteye.engine.readers.claude import messages as api
from agenteye.engine.readers.claude.rows import Row
from agenteye.engine.timestamps import parse_time

SIDE_QUESTION = "aside_question"


class _Progress(Struct, gc=False):
    type: str | None = None
    agentId: str | None = None
    prompt: str | None = None
    message: Row | None = None


_decode_progress = decoder(_Progress).decode


class ProgressRows:
    """They count only while the sub-agent's own file is unseen."""

    def __init__(self, out: Collector) -> None:
        self._out = out
        self._agents: Recent[str, tuple[AgentCursor, api.Replies]] = Recent(50)

    def take(self, row: Row, session: str, at: float | None) -> None:
        try:
            progress = _decode_progress(row.data)
        except ValidationError:
            return  # a hook's or a command's, of another shape
        inner = progress.message
        if not (progress.type == "agent_progress" and progress.agentId and inner and inner.message):
            return
        cursor, replies = self._agent(api.agent_task_id(session, progress.agentId), session, at)
        at = cursor.see(parse_time(inner.timestamp) or at)
        cursor.task.name = cursor.task.name or name_from(progress.prompt or "")
        if inner.type == "assistant" and inner.message.model != api.SYNTHETIC:
            self._reply(inner, inner.message, cursor, replies, at)
        for block in inner.message.blocks:
            if block.tool_use_id:
                span = cursor.close(scoped(cursor.id, block.tool_use_id), at, "error" if block.is_error else "ok")
                self._out.output(span, block.content)

    def _agent(self, task: str, session: str, at: float | None) -> tuple[AgentCursor, api.Replies]:
        if task not in self._agents:
            cursor = AgentCursor(self._out, task, api.transcript_group(task))
            cursor.task.likely_parent = session
            # Undated, so that anything else that is known of its state prevails.
            cursor.task.become("done", None, guess=True)
            self._out.subagent(task, session, at)
            self._agents.put(task, (cursor, api.Replies()))
        return self._agents[task]

    def _reply(self, row: Row, message: api.Message, cursor: AgentCursor, replies: api.Replies, at: float) -> None:
        replies.advance(message, row.requestId, cursor.id, row.uuid)
        span = cursor.whole(scoped(cursor.id, message.id or replies.current), "model", None, at, at)
        span.model = message.model
        if message.usage:
            api.book_usage(self._out, span, message.usage)
        for block in message.blocks:
            if block.type == "tool_use" and block.id:
                span.asked = replies.ask(block.id, block.name)
                self._out.input(cursor.open(scoped(cursor.id, block.id), "tool", block.name, at), block.input)


class SideQuestion:
    """Its file replays the conversation under new request ids, and then has one question and one reply.

    So each reply stands in until another row of either kind shows that it was a copy.
    """

    def __init__(self, out: Collector, task: str, session: str) -> None:
        self.cursor = AgentCursor(out, task)
        self._out, self._session = out, session

    def take(self, row: Row, message: api.Message, at: float | None) -> None:
        cursor, out = self.cursor, self._out
        asked_at, at, task = cursor.clock, cursor.see(at), cursor.task
        task.likely_parent, task.name, task.housekeeping = self._session, "side question", True
        cursor.become("done")
        is_reply = row.type == "assistant" and message.model != api.SYNTHETIC
        if not is_reply and any(block.tool_use_id for block in message.blocks):
            return
        group = scoped(cursor.id, message.id or row.uuid) if is_reply else None
        if cursor.stand_in and cursor.stand_in != group and not row.isApiErrorMessage:
            out.supersede(cursor.stand_in)
        cursor.stand_in = group
        if group and message.usage:
            span = cursor.whole(group, "model", None, asked_at or at, at)
            span.model = message.model
            api.book_usage(out, span, message.usage)
            for block in message.blocks if out.detailed else ():
                if block.text:
                    out.output(span, text_of(decoded(block.text)))
