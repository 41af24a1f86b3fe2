"""A Codex thread's model calls: from its usage records, or else from the movements of its running total."""

from agenteye.engine.model import Span, scoped
from agenteye.engine.parsing.agent_cursor import GLOBAL_ID_CHARS
from agenteye.engine.parsing.collector import Collector, Held
from agenteye.engine.readers.codex.items import CodexUsage
from agenteye.engine.readers.codex.rows import Counts, Payload


class ModelCalls:
    def __init__(self, out: Collector, thread: str, header: Payload | None, origin: str | None) -> None:
        """`origin` is the thread whose history this one may repeat."""
        self.model: str | None = None
        self._out, self._thread, self._origin, self._headed = out, thread, origin, header is not None
        self._inherits_totals = header is not None and bytes(header.history_base).startswith(b"{")
        self._has_usage_records = False
        self._turn: str | None = None
        self._ready_at: float | None = None
        self._answered_at: float | None = None
        self._reply: Held | None = None
        self._total: CodexUsage | None = None
        self._restarts = 0
        self._counted_early: str | None = None  # 0.40 writes a call's counts before its items

    def begin_turn(self, turn: str, at: float) -> None:
        self._turn, self._ready_at, self._answered_at, self._counted_early = turn, at, None, None

    def begin_request(self, model: str | None, at: float) -> None:
        self.model = model or self.model
        if self._counted_early:
            self._counted_early, self._ready_at = None, at

    def answered(self, at: float, reply: Held | None) -> None:
        if self._counted_early is None:
            self._answered_at, self._reply = at, reply or self._reply
        elif reply:
            self._out.output(self._out.span(self._counted_early, self._thread), reply)

    def tool_ended(self, at: float) -> None:
        if self._answered_at is None or self._has_usage_records:
            self._ready_at = at

    def usage_record(self, record: Payload, at: float) -> None:
        if record.usage:
            self._has_usage_records = True
            identity = record.response_id or ""
            identity = identity if len(identity) >= GLOBAL_ID_CHARS else scoped(self._thread, f"{identity} {at}")
            self._book(identity, record.usage, record.model, at)
            self._out.supersede(scoped(self._thread, "counters"))

    def token_count(self, counts: Counts, at: float, replaying: bool) -> None:
        """A call is known by its counters, since a fork repeats its parent's under new times."""
        total, before = counts.total_token_usage, self._total
        if self._has_usage_records or total is None or total == before:
            return
        self._total = total
        if before and (total.input_tokens or 0) < (before.input_tokens or 0):
            self._restarts, before = self._restarts + 1, None
        if (self._inherits_totals and self._answered_at is None) or not (total.input_tokens or total.output_tokens):
            return
        last = counts.last_token_usage or _difference(total, before or CodexUsage())
        counters = f"{self._restarts} {total.input_tokens} {total.output_tokens} {last.input_tokens}"
        own = scoped(self._thread, counters)
        inherited = scoped(self._origin, counters) if self._origin else None
        early = self._answered_at is None and self._headed and not self._origin
        span = self._book(inherited if inherited and replaying else own, last, None, at)
        self._counted_early = span.id if early else None
        if not self._headed:
            span.stand_in = scoped(self._thread, "counters")  # its usage record may be in the part before
        elif not replaying:
            span.stand_in = inherited
        self._out.supersede(own)

    def _book(self, identity: str, usage: CodexUsage, model: str | None, at: float) -> Span:
        end = self._answered_at or at  # the counts may be written only after the tool has run
        span = self._out.span(identity, self._thread)
        span.kind, span.model, span.parent = "model", model or self.model, self._turn
        span.start, span.end, span.status = min(self._ready_at or end, end), end, "ok"
        self._out.usage(span, usage.tokens())
        if self._reply:
            self._out.output(span, self._reply)
        self._ready_at, self._answered_at, self._reply = at, None, None
        return span


def _difference(total: CodexUsage, before: CodexUsage) -> CodexUsage:
    names = CodexUsage.__struct_fields__
    return CodexUsage(*(max((getattr(total, name) or 0) - (getattr(before, name) or 0), 0) for name in names))
