"""agentfootprint's model calls. Their tokens are logged up to four times over, and count once."""

from typing import Any

from msgspec import Struct

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Span, Usage, scoped
from agenteye.engine.parsing.asking import Asking
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.readers.agentfootprint.events import UNKNOWN_SPEND, Meta, Payload, Spend, spend_of
from agenteye.engine.readers.agentfootprint.runs import Run, Scope

MINIMAL_TIER = "agentfootprint's minimal tier logs only each turn's sums: no cache tokens and no tool errors"
SAMPLED = "An agentfootprint turn made more model calls than its events show; they were sampled or filtered"
TICK_ONLY = "Some agentfootprint calls left only a cost tick, which has no cache tokens"
BAD_TICK = "An agentfootprint cost tick could not be read, so its figures are unknown"
_MAX_CALLS = 1000


class _Call(Struct, gc=False):
    scope: Scope
    provider: str | None = None
    model: str | None = None
    ended: bool = False
    tick: str | None = None
    output: int | None = None


class ModelCalls:
    """Branches interleave and stage ids repeat between runs, so a call is known by both."""

    def __init__(self, out: Collector, asking: Asking) -> None:
        self._out, self._asking = out, asking
        self._calls: Recent[str, _Call] = Recent(_MAX_CALLS)

    def start(self, scope: Scope, meta: Meta, payload: Payload, at: float) -> None:
        span = self._open(scope, _call_id(scope, meta, payload.iteration), at)
        # One that never ends was not billed.
        span.count = span.count or 0
        span.model, span.provider = payload.model, payload.provider
        self._calls.put(span.id, _Call(scope, payload.provider, payload.model))
        scope.cursor.become("working")

    def end(self, run: Run, scope: Scope, meta: Meta, payload: Payload, at: float) -> None:
        identity = _call_id(scope, meta, payload.iteration)
        call = self._calls.get(identity)
        if call is None:
            call = self._calls.put(identity, _Call(scope, run.provider, run.model))
            self._open(scope, identity, at - min(max(payload.durationMs or 0, 0) / 1000, at))
        span = self._settle(call, identity, meta, at)
        if payload.usage and (usage := payload.usage.tokens(call.provider)):
            self._out.usage(span, usage)
            call.output = payload.usage.output
        self._out.output(span, payload.content)

    def tick(self, run: Run, scope: Scope, meta: Meta, tick: dict[str, Any], at: float) -> None:
        own, running = spend_of(tick)
        spend = Spend(*(_known(*pair) for pair in zip(own, running.since(run.spent), strict=True)))
        run.spent = running
        if spend == UNKNOWN_SPEND:
            self._out.caveat(BAD_TICK)
        mark = f"tick {at} {meta.iterIndex} {tuple(own)} {tuple(running)}"
        identity = self._ticked(scope, meta, spend) or scoped(run.cursor.id, mark)
        if (earlier := self._calls.get(identity)) and earlier.tick not in (None, mark):
            identity = f"{identity} {mark}"  # one stage made several calls
        call = self._calls.get(identity) or self._calls.put(identity, _Call(scope))
        if call.tick == mark:
            return
        call.tick = mark
        span = call.scope.cursor.span(identity)
        if not call.ended:
            self._alone(call, span, meta, spend, at)
        span.cost_usd = span.cost_usd if spend.usd is None else spend.usd
        span.model = call.model = call.model or _name(tick.get("model"))
        span.provider = _name(tick.get("provider")) or span.provider

    def _ticked(self, scope: Scope, meta: Meta, spend: Spend) -> str | None:
        """A tick that names no stage is for the call before it, unless their counts differ."""
        if meta.runtimeStageId:
            return _call_id(scope, meta, None)
        identity, call = next(reversed(self._calls.items()), (None, None))
        fits = call and call.ended and not call.tick and spend.output in (None, call.output)
        return identity if fits and call and call.scope.cursor is scope.cursor else None

    def _alone(self, call: _Call, span: Span, meta: Meta, spend: Spend, at: float) -> None:
        """The summariser's calls have no other event. Nor do any others in a file that keeps only ticks."""
        span.parent, span.start = call.scope.span, span.start or at
        if "compact" in (meta.runtimeStageId or "").rpartition("/")[2]:
            span.kind, span.name, span.compaction, span.end, span.status = "model", "compaction", True, at, "ok"
        else:
            self._settle(call, span.id, meta, at)
        if usage := spend.usage():
            self._out.usage(span, usage)
            self._out.caveat(TICK_ONLY)

    def _open(self, scope: Scope, identity: str, at: float) -> Span:
        span = scope.cursor.open(identity, "model", None, at)
        span.parent = scope.span
        self._asking.reply(span)
        return span

    def _settle(self, call: _Call, identity: str, meta: Meta, at: float) -> Span:
        call.scope.calls += not call.ended
        call.ended = True
        self._out.supersede(_group(call.scope, meta))
        span = call.scope.cursor.close(identity, at)
        span.kind, span.count, span.model = "model", 1, call.model
        return span

    def end_turn(self, run: Run, scope: Scope, meta: Meta, payload: Payload, at: float) -> None:
        """The turn's sums stand in for calls that have no event of their own, here or in another file."""
        iterations = payload.iterationCount or 0
        if scope.calls:
            if scope.span and scope.calls < iterations:
                self._out.caveat(SAMPLED)
            return
        span = scope.cursor.whole(f"{_group(scope, meta)} {meta.runtimeStageId}", "model", "all calls", scope.began, at)
        span.count, span.summed, span.stand_in = iterations or 1, True, _group(scope, meta)
        if not scope.prefix:
            span.model, span.provider = run.model, run.provider
        if payload.totalInputTokens is not None or payload.totalOutputTokens is not None:
            self._out.usage(span, Usage(payload.totalInputTokens or 0, output=payload.totalOutputTokens or 0))
        self._out.output(span, payload.finalContent)
        self._out.caveat(MINIMAL_TIER)

    def abandon(self, scope: Scope, at: float) -> None:
        """A fatal error leaves the call that caused it open. It is no unpriced call, so it counts as none."""
        for identity, call in self._calls.items():
            if not (call.ended or call.tick) and call.scope is scope:
                call.ended = True
                call.scope.cursor.close(identity, at, "cancelled").count = 0


def _name(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _known(figure: float | None, fallback: float | None) -> float | None:
    return fallback if figure is None else figure


def _call_id(scope: Scope, meta: Meta, iteration: int | None) -> str:
    stage = meta.runtimeStageId or f"call {meta.iterIndex or iteration} {scope.span}"
    return scoped(meta.runId or scope.cursor.id, stage)


def _group(scope: Scope, meta: Meta) -> str:
    return scoped(meta.runId or scope.cursor.id, f"calls of {scope.prefix}")
