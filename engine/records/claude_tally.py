"""A short cut for when only counts are wanted: ordinary rows become ledger entries with no span in between.

Nine rows in ten are ordinary, and this path sets the speed of a report over a long history. Its types admit
nothing else, so the decoder does most of the checking. Whatever it declines takes the reader's full path, and
the ledger merges the two by key.
"""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from agenteye.engine.model import Entry, key_of
from agenteye.engine.records.claude_messages import SYNTHETIC, Replies, is_unique
from agenteye.engine.records.collector import Collector

_Tokens = Annotated[int, Meta(ge=0, le=10**12)]
_LATEST = 4_102_444_800  # the year 2100


class _Lifetimes(Struct, gc=False):
    ephemeral_5m_input_tokens: _Tokens = 0
    ephemeral_1h_input_tokens: _Tokens = 0


class _NoServerTools(Struct, gc=False):
    web_search_requests: Literal[0] = 0


class _OnlyPass(Struct, gc=False):
    type: Literal["message"]


class _Usage(Struct, gc=False):
    input_tokens: _Tokens = 0
    cache_read_input_tokens: _Tokens = 0
    cache_creation_input_tokens: _Tokens = 0
    output_tokens: _Tokens = 0
    cache_creation: _Lifetimes | None = None
    server_tool_use: _NoServerTools | None = None
    speed: Literal["standard"] | None = None
    iterations: tuple[_OnlyPass, ...] | None = None


class _Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    tool_use_id: str = ""
    is_error: bool | None = None


class _Message(Struct, gc=False):
    content: tuple[_Block, ...]
    id: str = ""
    model: str = ""
    usage: _Usage | None = None


class _Attachment(Struct, gc=False):
    type: str = ""


class _Row(Struct, gc=False):
    type: str
    sessionId: str = ""
    agentId: str | None = None
    isSidechain: bool = False
    uuid: str = ""
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    message: _Message | None = None
    requestId: str = ""
    attachment: _Attachment | None = None
    costUSD: None = None
    isMeta: bool = False
    isApiErrorMessage: bool = False


_decode = msgspec.json.Decoder(_Row).decode


class Tally:
    """Of the rows of one agent, which name it by `session` and `agent`."""

    def __init__(
        self, session: str, agent: str | None, task: str, replies: Replies, idle: frozenset[str], out: Collector
    ) -> None:
        """`idle` holds the types of row that change no count."""
        self.latest = 0.0
        self._session, self._agent, self._key = session, agent, key_of(out.safe_id(task))
        self._replies, self._idle, self._out = replies, idle, out
        self._reply: Entry | None = None
        self._request = self._message = self._model = self._safe_model = ""
        self._tools: dict[str, Entry] = {}

    def let_go(self) -> None:
        """Its entries have been handed on, or the full path has had a row: none may be changed any more."""
        self._reply, self._tools = None, {}

    def take(self, record: bytes) -> bool:
        """False if the row is not ordinary, and nothing was done."""
        try:
            row = _decode(record)
        except ValueError:
            return False
        message = row.message
        if message is None:
            return row.type in self._idle and not (row.attachment and row.attachment.type == "model_call")
        if row.sessionId != self._session or row.agentId != self._agent or (row.isSidechain and not row.agentId):
            return False
        if row.type == "assistant":
            return self._take_reply(row, message)
        if row.type != "user" or len(message.content) != 1 or row.isMeta or not row.uuid:
            return False
        block = message.content[0]
        if not block.tool_use_id or (block.is_error and block.tool_use_id not in self._tools):
            return False
        if block.is_error:
            self._tools[block.tool_use_id].failed = 1
        self._replies.hear(row.uuid, False)
        return True

    def _take_reply(self, row: _Row, message: _Message) -> bool:
        usage, stamp, request = message.usage, row.timestamp, row.requestId
        if not (usage and stamp and request and message.id) or row.isApiErrorMessage:
            return False
        if message.model != self._model:
            if message.model in ("", SYNTHETIC):
                return False
            self._model, self._safe_model, self._reply = message.model, self._out.safe_id(message.model), None
        at = stamp.timestamp()
        for block in message.content:
            if block.id and not is_unique(block.id):
                return False
        if not (self._model and 0 < at < _LATEST):
            return False

        if at > self.latest:
            self.latest = at
        written, hour = usage.cache_creation_input_tokens, 0
        if lifetimes := usage.cache_creation:
            hour = lifetimes.ephemeral_1h_input_tokens
            if hour + lifetimes.ephemeral_5m_input_tokens > written:
                written = hour + lifetimes.ephemeral_5m_input_tokens
        entry, fresh, read = self._reply, usage.input_tokens, usage.cache_read_input_tokens
        if entry is None or request != self._request or message.id != self._message:
            self._request, self._message, entry = request, message.id, None
            self._replies.name(message.id, request)
        if (
            entry
            and entry.input == fresh
            and entry.cache_read == read
            and entry.cache_write == written
            and entry.cache_write_1h == hour
        ):
            entry.at = at
            if usage.output_tokens > entry.output:
                entry.output = usage.output_tokens
            self._out.repeats += 1
        else:
            key, output = key_of(self._replies.current), usage.output_tokens
            entry = self._reply = Entry(key, self._key, at, 0, 0, 1, 1, 1, fresh, read, written, hour, output)
            entry.model = self._safe_model
            self._out.entries.append(entry)
        for block in message.content:
            if block.id and block.type == "tool_use":
                entry = self._tools[block.id] = Entry(key_of(block.id), self._key, at, 1)
                self._out.entries.append(entry)
        return True
