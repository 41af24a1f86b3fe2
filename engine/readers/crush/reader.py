"""Crush's database. It has no usage for a call, only a running cost for each session. Times are whole seconds."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, ClassVar

from msgspec import Raw, Struct

from agenteye.engine.model import Bill, Span, State, Status, scoped
from agenteye.engine.parsing.database import MAX_VALUE_CHARS, DatabaseReader, Row, Schema, Sent, decode_value
from agenteye.engine.parsing.previews import text_of, unwrapped
from agenteye.engine.parsing.reader import NO_JSON, decoder

UNMETERED = "Crush logs no tokens: its dollars are its own estimate for a whole session, dated by the latest reply"
_PROJECT = re.compile(r"(.+)/\.crush/[^/]+")
_EXIT_CODE = re.compile(r"(?m)^Exit code -?[1-9]\d*\s*(?:<cwd>.*</cwd>\s*)?\Z")
# The log shows a call that awaits approval just as one that runs. These would be over at once.
_QUICK_TOOLS = ("edit", "multiedit", "write", "view", "ls")
_UNGUARDED_TOOLS = ("agent", "glob", "grep", "job_output", "sourcegraph", "todos")
# A sub-agent's session is named after the message and the call that started it.
_SPAWNED = "$$"


class _Data(Struct, gc=False):
    """The fields of all kinds of part."""

    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    # The call's arguments are complete.
    finished: bool | None = None
    tool_call_id: str | None = None
    content: str | None = None
    metadata: Raw = NO_JSON
    is_error: bool | None = None
    reason: str | None = None
    message: str | None = None
    details: str | None = None


class _Part(Struct, gc=False):
    type: str
    data: _Data


_decode_parts = decoder(list[_Part]).decode

_LATEST = "SELECT {} FROM messages e WHERE e.session_id = {} AND e.role = '{}' {} ORDER BY e.rowid DESC LIMIT 1"
_BEFORE = "AND e.rowid < m.rowid"
# A reply lasts until its tools have run. They began with its first sub-agent or command, or else its first result.
_TOOLS_BEGAN = """coalesce(
    (SELECT min(c.created_at) FROM sessions c WHERE c.id > m.id || '$$' AND c.id < m.id || '$%'),
    (SELECT CASE
        WHEN e.role != 'tool' THEN NULL
        WHEN instr(e.parts, '{{\\"start_time\\":') = 0 THEN e.created_at
        ELSE max(m.created_at, min(e.created_at, substr(e.parts, instr(e.parts, '{{\\"start_time\\":') + 16, 10) + 0))
    END FROM messages e WHERE e.session_id = m.session_id AND e.rowid > m.rowid ORDER BY e.rowid LIMIT 1))"""
_MESSAGE = f"""
    m.session_id, m.id, m.role, substr(m.parts, 1, {MAX_VALUE_CHARS}), m.model, {{provider}}, {{is_summary}},
    m.created_at, coalesce(m.finished_at, m.updated_at),
    (SELECT parent_session_id IS NOT NULL FROM sessions s WHERE s.id = m.session_id),
    ({_LATEST.format("e.id", "m.session_id", "user", _BEFORE)}),
    CASE m.role WHEN 'tool' THEN ({_LATEST.format("e.id", "m.session_id", "assistant", _BEFORE)}) END,
    CASE m.role WHEN 'assistant' THEN {_TOOLS_BEGAN} END"""
# A sub-agent's cost is added to its parent's once it has answered.
_HAS_ANSWERED = """instr(e.parts, '"type":"tool_call"') = 0 AND instr(e.parts, '"reason":"error"') = 0
    AND instr(e.parts, '"reason":"canceled"') = 0 AND e.finished_at IS NOT NULL"""
_SESSIONS = f"""
    WITH RECURSIVE wanted(id) AS (
        SELECT s.id FROM sessions s WHERE {{condition}}
        UNION SELECT s.parent_session_id FROM sessions s, wanted WHERE s.id = wanted.id
    ), answered(parent, cost) AS (
        SELECT c.parent_session_id, total(c.cost) FROM sessions c
        WHERE c.parent_session_id IN wanted AND ({_LATEST.format(_HAS_ANSWERED, "c.id", "assistant", "")}) GROUP BY 1
    )
    SELECT s.id, s.parent_session_id, s.title, s.created_at, s.cost, coalesce(answered.cost, 0),
        ({_LATEST.format("coalesce(e.finished_at, e.created_at)", "s.id", "assistant", "")}),
        ({_LATEST.format("e.model", "s.id", "assistant", "")})
    FROM wanted CROSS JOIN sessions s LEFT JOIN answered ON answered.parent = s.id
    WHERE s.id = wanted.id AND EXISTS (SELECT 1 FROM messages m WHERE m.session_id = s.id)"""


class CrushReader(DatabaseReader):
    name = "crush"
    needs: ClassVar[Schema] = {
        "sessions": ("id", "parent_session_id", "title", "cost", "created_at", "updated_at"),
        "messages": ("id", "session_id", "role", "parts", "model", "created_at", "updated_at", "finished_at"),
    }
    session_table, message_table = "sessions", "messages"
    session_time = "s.updated_at"
    stamp = "m.updated_at || ' ' || length(m.parts) || ' ' || coalesce(m.finished_at, '')"
    weight = "m.updated_at"

    @staticmethod
    def claims(path: str, tables: Collection[str]) -> bool:
        marked = "goose_db_version" in tables or path.endswith("crush.db")
        return marked and "sessions" in tables and "messages" in tables

    def message_columns(self) -> str:
        provider, is_summary = (
            f"m.{name}" if name in self.schema["messages"] else "NULL" for name in ("provider", "is_summary_message")
        )
        return _MESSAGE.format(provider=provider, is_summary=is_summary)

    def sessions_query(self, condition: str) -> str:
        return _SESSIONS.format(condition=condition)

    def session(self, row: Row) -> None:
        identity, parent, title, created, cost, of_subagents, replied_at, model = row
        task, at = self.out.task(str(identity)), float(replied_at or created)
        task.began = float(created)
        if project := _PROJECT.fullmatch(self.path):
            task.project = project[1]
        if parent:
            task.parent = str(parent)
            task.spawned_by = scoped(*task.id.split(_SPAWNED, 1)) if _SPAWNED in task.id else None
            self.out.subagent(task.id, task.parent, task.began)
        elif title not in ("New Session", "Untitled Session"):
            task.title = str(title)
        # Zero is what it writes for a model whose price it does not know.
        if cost > 0:
            span = self.out.span(scoped("cost", identity), task.id)
            span.kind, span.name, span.status, span.model = "model", "session's cost", "ok", model and str(model)
            span.start = span.end = at
            span.cost_usd, span.count = max(cost - of_subagents, 0.0), 0
            span.summed = span.estimated = span.revised = True
            if not parent:
                self.out.bill(Bill(task.id, task.id, at, float(cost)))

    def message(self, row: Row, sent: Sent) -> bool:
        session, identity, role, data, model, provider, is_summary, created, changed, is_subagent = row[:10]
        turn, reply, tools_began = row[10:]
        parts, session = decode_value(_decode_parts, data), str(session)
        start = float(created)
        latest = max(float(changed), start) if role == "assistant" else start
        finish = next((part.data for part in parts if part.type == "finish"), None)
        text = "\n\n".join(part.data.text for part in parts if part.type == "text" and part.data.text)
        state, detail = _state_after(finish if role == "assistant" else None, bool(is_subagent))
        if sent.is_new(state, latest):
            task = self.out.task(session)
            task.saw(start)
            task.saw(latest)
            # A result says nothing, and neither does a shell command that the user typed.
            if (role == "assistant" or (role == "user" and text)) and latest >= (task.state_at or 0):
                task.become(state, latest, detail)
            if state != "working" and turn:
                span = self.out.span(scoped("turn", turn), session)
                span.kind, span.end, span.status = "turn", latest, "error" if state == "failed" else "ok"
            if state == "failed":
                self.out.note(session, latest, "error", detail or "", identity).span = turn and scoped("turn", turn)
        if role == "user" and text and sent.is_new(text):
            self._prompt(session, identity, start, text)
        elif role == "assistant":
            call = Span(scoped("call", identity), session, "model", turn and scoped("turn", turn), start=start)
            call.model, call.provider = model and str(model), provider and str(provider)
            call.compaction, call.end = bool(is_summary) or None, latest if finish else None
            self._reply(call, identity, parts, text, float(tools_began or latest), sent)
        elif role == "tool":
            for part in parts:
                if part.type == "tool_result" and sent.is_new(part.data.tool_call_id):
                    self._result(self.out.span(scoped(str(reply), part.data.tool_call_id), session), part.data, start)
        elif role not in ("user", "system"):
            raise ValueError(f"a message of the unknown role {role}")
        return role != "assistant" or finish is not None

    def _prompt(self, session: str, identity: str, at: float, text: str) -> None:
        span, task = self.out.span(scoped("turn", identity), session), self.out.task(session)
        span.kind, span.name, span.start = "turn", "turn", at
        self.out.input(span, text)
        task.name, task.last_prompt = task.name or text.strip().partition("\n")[0], text

    def _reply(self, call: Span, identity: str, parts: list[_Part], text: str, asked_at: float, sent: Sent) -> None:
        out = self.out
        # A message is made before its request goes out, and stays empty if that is cancelled or fails.
        if all(part.type == "finish" and part.data.reason in ("canceled", "error") for part in parts):
            return
        asked = [part.data for part in parts if part.type == "tool_call"]
        end = asked_at if asked and (call.end or all(tool.finished for tool in asked)) else call.end
        names = tuple(tool.name or "" for tool in asked)
        if sent.is_new(end, names):
            span = out.span(call.id, call.task)
            span.kind, span.parent, span.start, span.end = "model", call.parent, call.start, end
            span.model, span.provider, span.compaction = call.model, call.provider, call.compaction
            span.asked, span.status = names or None, "ok" if end else None
            out.task(call.task).model = call.model
            out.caveat(UNMETERED)
            if end and (thought := "\n\n".join(part.data.thinking for part in parts if part.data.thinking)):
                out.thought(span, thought)
            if end and text:
                out.output(span, text)
                if not call.compaction:
                    out.task(call.task).last_reply = text
        for tool in (tool for tool in asked if tool.finished or call.end):
            first, moved = sent.is_new(tool.id), sent.is_new(tool.id, asked_at)
            if moved:
                span = out.span(scoped(identity, tool.id), call.task)
                span.kind, span.name, span.parent, span.start = "tool", tool.name, call.parent, asked_at
                if first:
                    self._arguments(span, tool)

    def _arguments(self, span: Span, tool: _Data) -> None:
        if not self.out.detailed:
            return
        arguments = unwrapped(tool.input)
        self.out.input(span, arguments)
        if tool.name == "question":
            span.gate = "question"
        elif tool.name not in _UNGUARDED_TOOLS:
            span.gate = "likely" if tool.name in _QUICK_TOOLS else "possible"
        if isinstance(arguments, dict) and isinstance(path := arguments.get("file_path"), str):
            if tool.name == "write":
                self.out.edit(span, path, None, text_of(arguments.get("content")))
            edits = arguments.get("edits") if tool.name == "multiedit" else [arguments] * (tool.name == "edit")
            for edit in edits if isinstance(edits, list) else ():
                if isinstance(edit, dict):
                    self.out.edit(span, path, text_of(edit.get("old_string")) or None, text_of(edit.get("new_string")))

    def _result(self, span: Span, result: _Data, at: float) -> None:
        content = result.content or ""
        span.end, span.status = at, _outcome_of(result, content)
        notes: Any = None
        with suppress(ValueError, RecursionError):
            notes = unwrapped(result.metadata) if result.name in ("bash", "write") else None
        self.out.output(span, content)
        if not isinstance(notes, dict):
            return
        # With `--data-dir`, or in a copy, only a command tells where the project is.
        if isinstance(folder := notes.get("working_directory"), str) and not _PROJECT.fullmatch(self.path):
            self.out.task(span.task).project = self.out.task(span.task).project or folder
        if isinstance(diff := notes.get("diff"), str) and (written := re.search(r"written: (.+)", content)):
            _, mark, hunks = diff.partition("\n@@")
            self.out.patch(span, written[1], mark[1:] + hunks)


def _state_after(finish: _Data | None, is_subagent: bool) -> tuple[State, str | None]:
    """There is no record of an exit, so a session that has ended looks like one that waits."""
    if finish is None or finish.reason == "tool_use":
        return "working", None
    if finish.reason == "error":
        return "failed", ": ".join(filter(None, (finish.message, finish.details))) or "failed"
    return ("done", "cancelled" if finish.reason == "canceled" else None) if is_subagent else ("waiting", None)


def _outcome_of(result: _Data, content: str) -> Status:
    if result.is_error:
        denied, cancelled = "denied permission" in content[:40], "cancel" in content[:40]
        return "denied" if denied else "cancelled" if cancelled else "error"
    if result.name == "bash" and "Command was aborted before completion" in content[-1000:]:
        return "cancelled"
    # The client calls a command that exits non-zero a success.
    return "error" if result.name == "bash" and _EXIT_CODE.search(content[-1000:]) else "ok"
