"""agenteye's own event format, version 1."""

from typing import Any, cast

from msgspec import Raw, Struct, ValidationError, field

from agenteye.engine.bounded import Recent
from agenteye.engine.model import Bill, Kind, Span, Status, Usage, scoped
from agenteye.engine.records.collector import Collector
from agenteye.engine.records.layouts import level_named
from agenteye.engine.records.lineage import Lineage
from agenteye.engine.records.previews import decoded, error_line, text_of
from agenteye.engine.records.reader import NO_JSON, Count, Dollars, Foreign, Reader, Stamp, decoder
from agenteye.engine.timestamps import parse_time

VERSION = 1
MAX_RUNS = 5000
_KINDS = ("agent", "step", "model", "tool")
_STATUSES: dict[str, Status] = {"error": "error", "cancelled": "cancelled", "canceled": "cancelled"}
_VM_KEYS = ("calls", "c_calls", "heap_growth_blocks", "starts", "approximate")


class _Usage(Struct, gc=False):
    input_tokens: Count = None
    cache_read_tokens: Count = None
    cache_write_tokens: Count = None
    cache_write_1h_tokens: Count = None
    output_tokens: Count = None
    web_searches: Count = None


class _Recorded(Struct, gc=False):
    """What `--record` adds so that a recording counts exactly as its source did."""

    turn: bool | None = None
    count: Count = None
    summed: bool | None = None
    revised: bool | None = None
    stand_in: str | None = None
    subagent: bool | None = None
    denied: bool | None = None
    compaction: bool | None = None
    context: Count = None
    project: str | None = None
    # On events of type "audit".
    supersedes: list[str] = []
    lower_bound: list[str] = []
    client_total_usd: Dollars = None
    lineage: str | None = None


class _Event(Struct, gc=False):
    agenteye: int | None = None
    type: str | None = None
    ts: Stamp = None
    run: str | int | None = None
    id: str | int | None = None
    parent: str | int | None = None
    kind: str | None = None
    name: str | int | None = None
    input: Raw = NO_JSON
    paths: tuple[str, ...] | str | None = None
    status: str | None = None
    output: Raw = NO_JSON
    error: Any = None
    result_tokens: Count = None
    model: str | None = None
    provider: str | None = None
    usage: _Usage | None = None
    cost_usd: Dollars = None
    vm: dict[str, Any] | None = None
    level: str | None = None
    message: Any = None
    before: Any = field(default=None, name="from")
    to: Any = None
    recorded: _Recorded | None = None


class _Version(Struct):
    agenteye: Any = None


_decode, _decode_version = decoder(_Event).decode, decoder(_Version).decode


class NativeReader(Reader):
    """A run's first root is the task named like the run; every other agent is the task `run/id`."""

    name = "agenteye"
    signature = (b'"agenteye"',)

    def __init__(self, path: str, out: Collector) -> None:
        super().__init__(path, out)
        self._lineage = Lineage()
        self._roots: Recent[str, str] = Recent(MAX_RUNS)
        self._agents: Recent[str, str] = Recent(MAX_RUNS)  # span to task
        self._uncounted: Recent[str, float] = Recent(MAX_RUNS)  # agents that wait for their parent
        self._early_ends: Recent[str, tuple[_Event, float]] = Recent(500)

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return "agenteye" in record and isinstance(record["agenteye"], int | float | str)

    def feed(self, record: bytes) -> None:
        try:
            event = _decode(record)
        except ValidationError:
            _check_version(_decode_version(record).agenteye)
            raise
        if event.agenteye != VERSION:
            _check_version(event.agenteye)
        if event.type not in ("start", "end", "log", "state", "audit"):
            raise Foreign
        at = parse_time(event.ts)
        if at is None or event.run is None:
            raise ValueError("an event needs a `run` and a readable `ts`")
        run = str(event.run)
        identity = None if event.id is None else scoped(run, event.id)
        if event.type == "audit":
            self._audit(event.recorded or _Recorded(), run, at)
        elif event.type in ("log", "state"):
            self._remark(event, run, identity, at)
        elif identity is None:
            raise ValueError(f"a `{event.type}` event needs an `id`")
        else:
            span = (self._start if event.type == "start" else self._end)(event, run, identity, at)
            if event.recorded:
                _restore(span, event.recorded)
                if event.recorded.project:
                    self.out.task(span.task).project = event.recorded.project
            self._saw(span.task, at)

    def _saw(self, task: str, at: float) -> None:
        self.current_task = task
        self.out.task(task).saw(at)

    def _start(self, event: _Event, run: str, identity: str, at: float) -> Span:
        parent = None if event.parent in (None, "") else scoped(run, event.parent)
        above = self._lineage.owner(parent) if parent else None
        if parent is None and run not in self._roots:
            self._roots.put(run, identity)
        is_root = parent is None and self._roots[run] == identity
        is_agent = event.kind == "agent"
        task = run if is_root else f"{run}/{event.id}" if is_agent else above or run

        span = self.out.span(identity, task)
        span.task, span.parent, span.start = task, parent, at
        span.kind = cast(Kind, event.kind) if event.kind in _KINDS else "step"
        span.name = str(event.name if event.name is not None else event.id)
        span.paths = (event.paths,) if isinstance(event.paths, str) else event.paths
        self.out.input(span, event.input)
        span.adrift = bool(parent and above is None and not is_agent)
        if is_agent or is_root:
            self._open_task(span, run, above, counted=is_agent and not event.recorded)
        if parent and above is None:
            self._lineage.await_parent(identity, parent)
        if not span.adrift:
            for descendant in self._lineage.settle(identity, task):
                self._adopt(descendant, task)
        if early := self._early_ends.pop(identity, None):
            self._close_task(identity, *early)
        return span

    def _open_task(self, span: Span, run: str, above: str | None, counted: bool) -> None:
        task = self.out.task(span.task)
        task.title, task.paths, task.spawned_by = span.name, span.paths, span.parent
        if task.state is None:
            task.become("working", span.start)
        self._agents.put(span.id, span.task)
        if span.kind != "agent":
            self._roots.put(f"{run}\0step", "")
        if span.parent:
            task.parent, task.likely_parent = above, run
            if counted and span.start is not None:
                self._count_subagent(span.task, above, run, span.start)
                if above is None:
                    self._uncounted.put(span.id, span.start)

    def _count_subagent(self, child: str, above: str | None, run: str, at: float) -> None:
        """An agent below nothing but steps is no sub-agent. Until its parent is known, it stands in as one."""
        if above == run and f"{run}\0step" in self._roots:
            self.out.supersede(f"unplaced|{child}")
            return
        span = self.out.subagent(child, above or run, at)
        span.adrift, span.stand_in = above is None, f"unplaced|{child}"

    def _adopt(self, identity: str, task: str) -> None:
        if child := self._agents.get(identity):
            self.out.task(child).parent = task
            if (at := self._uncounted.pop(identity, None)) is not None:
                self._count_subagent(child, task, self.out.task(child).likely_parent or task, at)
        else:
            span = self.out.span(identity, task)
            span.task, span.adrift = task, False

    def _end(self, event: _Event, run: str, identity: str, at: float) -> Span:
        owner = self._lineage.owner(identity)
        span = self.out.span(identity, owner or run)
        span.end, span.adrift = at, owner is None
        span.status = _STATUSES.get((event.status or "").lower(), "ok")
        span.model, span.provider, span.cost_usd = event.model, event.provider, event.cost_usd
        span.result_tokens = event.result_tokens
        if event.usage and (usage := _usage(event.usage)):
            self.out.usage(span, usage)
        if event.vm:
            span.vm = {key: _figure(event.vm.get(key)) for key in _VM_KEYS if key in event.vm}
        if self.out.detailed:
            self.out.output(span, _outcome(event, span))
        if identity in self._agents:
            self._close_task(identity, event, at)
        elif span.kind is None and owner is None:
            self._early_ends.put(identity, (_Event(status=event.status, error=text_of(event.error)[:500]), at))
        return span

    def _close_task(self, identity: str, event: _Event, at: float) -> None:
        if task := self._agents.get(identity):
            failed = (event.status or "").lower() == "error"
            detail = error_line(text_of(event.error)) if failed else None
            update = self.out.task(task)
            update.become("failed" if failed else "done", at, detail)
            update.exited = True
            update.saw(at)

    def _remark(self, event: _Event, run: str, identity: str | None, at: float) -> None:
        task = (self._lineage.owner(identity) if identity else None) or run
        if event.type == "state":
            note = self.out.transition(task, at, text_of(event.before), text_of(event.to))
        else:
            note = self.out.note(task, at, level_named(event.level) or "info", text_of(event.message))
        note.span = identity
        self._saw(task, at)

    def _audit(self, recorded: _Recorded, run: str, at: float) -> None:
        for group in recorded.supersedes:
            self.out.supersede(group)
        for reason in recorded.lower_bound:
            self.out.caveat(reason)
        if recorded.client_total_usd is not None:
            self.out.bill(Bill(run, recorded.lineage or run, at, recorded.client_total_usd))


def _check_version(version: object) -> None:
    if version is None:
        raise Foreign
    if isinstance(version, int | float) and version > VERSION:
        raise ValueError(f"event format version {version} is newer than this release: upgrade agenteye")
    if version != VERSION:
        raise ValueError("`agenteye` must be the format's version, 1")


def _usage(usage: _Usage) -> Usage | None:
    if usage == _Usage():
        return None
    hour = usage.cache_write_1h_tokens or 0
    return Usage(
        usage.input_tokens or 0,
        usage.cache_read_tokens or 0,
        max(usage.cache_write_tokens or 0, hour),
        hour,
        usage.output_tokens or 0,
        usage.web_searches or 0,
    )


def _figure(value: object) -> int | None:
    return value if isinstance(value, int) and abs(value) < 2**63 else None


def _outcome(event: _Event, span: Span) -> object:
    output = decoded(event.output)
    if event.error is None or not span.failed:
        return event.error if output is None else output
    return event.error if output is None else f"{text_of(event.error)}\n{text_of(output)}"


def _restore(span: Span, recorded: _Recorded) -> None:
    for name in ("count", "summed", "revised", "stand_in", "subagent", "compaction", "context"):
        if (value := getattr(recorded, name)) is not None:
            setattr(span, name, value)
    if recorded.turn:
        span.kind = "turn"
    if recorded.denied:
        span.status = "denied"
