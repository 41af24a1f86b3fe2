"""The shape of a line of a Codex rollout."""

from typing import Any

from msgspec import Raw, Struct

from agenteye.engine.parsing.reader import NO_JSON, Count, Stamp, decoder
from agenteye.engine.readers.codex.items import CodexUsage


class Line(Struct, gc=False):
    type: str | None = None
    timestamp: Stamp = None
    ordinal: int | None = None
    payload: Raw = NO_JSON
    id: str | None = None
    record_type: str | None = None


class Counts(Struct, gc=False):
    total_token_usage: CodexUsage | None = None
    last_token_usage: CodexUsage | None = None
    model_context_window: Count = None


class Item(Struct, gc=False):
    type: str | None = None
    id: str | None = None
    status: Any = None
    exit_code: int | None = None
    kind: Any = None
    agent_thread_id: str | None = None
    content: Any = None


class Payload(Struct, gc=False):
    """The fields that matter, of every kind of payload."""

    type: str | None = None
    id: str | None = None
    cwd: str | None = None
    source: Any = None
    originator: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: Raw = NO_JSON
    subagent_history_start_ordinal: int | None = None
    agent_nickname: str | None = None
    agent_path: str | None = None
    model: str | None = None
    model_context_window: Count = None
    turn_id: str | None = None
    response_id: str | None = None
    usage: CodexUsage | None = None
    info: Counts | None = None
    item: Item | None = None
    role: str | None = None
    content: Any = None
    message: Any = None
    error: Any = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    exit_code: int | None = None
    new_thread_id: str | None = None


decode_line, decode_payload = decoder(Line).decode, decoder(Payload).decode
