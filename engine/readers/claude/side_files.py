"""Claude Code's live status files, and the notes that tie a sub-agent to the call that started it."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from agenteye.engine.model import Presence
from agenteye.engine.parsing.reader import Reader, Stamp, decoder
from agenteye.engine.readers.claude.messages import agent_task_id, is_unique
from agenteye.engine.timestamps import parse_time

_AGENT_NOTE = re.compile(r"(?i)([^/]+)/subagents/(?:.*/)?agent-([^/]+)\.meta\.json[^/]*$")


class _Status(Struct):
    sessionId: str
    pid: Annotated[int, Meta(gt=0, lt=2**31)]
    status: str | None = None
    procStart: str | int | None = None
    pidDomain: str | None = None
    statusUpdatedAt: Stamp = None


class _AgentNote(Struct):
    toolUseId: str | None = None
    description: str | None = None


_decode_status, _decode_note = decoder(_Status).decode, decoder(_AgentNote).decode


class ClaudeStatusReader(Reader):
    name = "claude-status"
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return "pid" in record and "sessionId" in record and not record.keys() & {"type", "msg", "message"}

    def feed(self, record: bytes) -> None:
        status = _decode_status(record)
        at, started = parse_time(status.statusUpdatedAt), status.procStart and str(status.procStart)
        process = (at, status.pid, started or None, status.pidDomain)
        if status.status == "busy":
            presence = Presence("working", *process)
        elif status.status == "waiting":
            presence = Presence("blocked", *process)
        else:
            presence = Presence("waiting" if status.status == "idle" else "open", *process)
        self.out.task(status.sessionId).presence = presence
        self.out.vouch_for(status.sessionId)


class ClaudeAgentNoteReader(Reader):
    name = "claude-agent-note"
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return "agentType" in record and "type" not in record

    def feed(self, record: bytes) -> None:
        note = _decode_note(record)
        if names := _AGENT_NOTE.search(self.path):
            session, agent = names.groups()
            task = self.out.task(agent_task_id(session, agent))
            task.title = note.description
            task.spawned_by = note.toolUseId if is_unique(note.toolUseId or "") else None
