"""What Cline writes beside a session's messages: its header, and the outcome of its latest compaction."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from agenteye.engine.model import Bill, Presence, TaskUpdate, Told
from agenteye.engine.parsing.dialogue import Dialogue
from agenteye.engine.parsing.reader import Dollars, Reader, Stamp, decoder
from agenteye.engine.timestamps import parse_time

UNLOGGED = "Cline does not log the call that summarises a conversation"
_OPEN: dict[str | None, Told] = {"running": "working", "pending": "blocked", "idle": "waiting"}


class _Git(Struct):
    branch: str | None = None


class _Sums(Struct):
    totalCost: Dollars = None


class _Facts(Struct):
    title: str | None = None
    git: _Git | None = None
    aggregateUsage: _Sums | None = None
    fork: dict[str, Any] | None = None
    terminal_marker: str | None = None


class _Header(Struct):
    session_id: str
    status: str | None = None
    pid: Annotated[int, Meta(ge=0, lt=2**31)] | None = None
    started_at: Stamp = None
    ended_at: Stamp = None
    cwd: str | None = None
    metadata: _Facts = field(default_factory=_Facts)


class _Compaction(Struct):
    conversation_id: str
    updated_at: Stamp = None


_decode_header, _decode_compaction = decoder(_Header).decode, decoder(_Compaction).decode


class ClineSessionReader(Reader):
    name = "cline-session"
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return {"session_id", "status", "workspace_root", "enable_tools"} <= record.keys()

    def feed(self, record: bytes) -> None:
        header = _decode_header(record)
        task, facts = self.out.task(header.session_id), header.metadata
        task.project, task.title, task.began = header.cwd, facts.title, parse_time(header.started_at)
        task.branch = facts.git.branch if facts.git else None
        if header.status in _OPEN:
            # It is rewritten at each change of status, and does not say when that was.
            task.presence = Presence(_OPEN[header.status], self.out.file_time, header.pid or None)
            self.out.vouch_for(task.id)
        elif ended := parse_time(header.ended_at):
            self._end(task, header, ended)

    def _end(self, task: TaskUpdate, header: _Header, at: float) -> None:
        facts = header.metadata
        # Another process found this one gone, and wrote "failed" however its work had ended.
        if facts.terminal_marker == "failed_external_process_exit":
            task.ended_at = at
            return
        task.become("failed" if header.status == "failed" else "done", at)
        task.detail, task.exited = "cancelled" if header.status == "cancelled" else None, True
        # A fork's total includes an unknown part of its original's.
        if facts.aggregateUsage and facts.aggregateUsage.totalCost and not facts.fork:
            self.out.bill(Bill(task.id, task.id, at, facts.aggregateUsage.totalCost))


class ClineCompactionReader(Reader):
    """The messages that it keeps are copies."""

    name = "cline-compaction"
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return {"conversation_id", "source_message_count", "messages"} <= record.keys()

    def feed(self, record: bytes) -> None:
        compaction = _decode_compaction(record)
        self.out.caveat(UNLOGGED)
        if at := parse_time(compaction.updated_at):
            agent = Dialogue(self.out, compaction.conversation_id)
            agent.compacted(f"{agent.id} {at:.3f}", agent.see(at))
