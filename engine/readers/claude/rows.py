"""The shape of a row of a Claude Code transcript."""

from typing import Any

from msgspec import Raw, Struct

from agenteye.engine.parsing.reader import NO_JSON, Dollars, Stamp, decoder
from agenteye.engine.readers.claude import messages as api


class _Call(Struct, gc=False):
    model: str | None = None
    requestId: str | None = None
    usage: api.ApiUsage | None = None


class Attachment(Struct, gc=False):
    type: str | None = None
    source: Any = None
    sent: _Call | None = None
    came: _Call | None = None


class Row(Struct, gc=False):
    type: str | None = None
    subtype: str | None = None
    sessionId: str | None = None
    agentId: str | None = None
    isSidechain: bool | None = None
    uuid: str | None = None
    parentUuid: str | None = None
    timestamp: Stamp = None
    cwd: str | None = None
    entrypoint: str | None = None
    message: api.Message | None = None
    requestId: str | None = None
    advisorModel: str | None = None
    costUSD: Dollars = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    isApiErrorMessage: bool | None = None
    toolUseResult: Raw = NO_JSON
    toolDenialKind: str | None = None
    toolUseId: str | None = None
    attachment: Attachment | None = None
    error: Raw = NO_JSON
    aiTitle: str | None = None
    customTitle: str | None = None
    totalCostUSD: Dollars = None
    startTime: Stamp = None


class _Kind(Struct):
    type: Any = None


decode_row, decode_kind = decoder(Row).decode, decoder(_Kind).decode
