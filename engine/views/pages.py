"""Pages of text about one thing: a span, a line, an alert, a task. A heading is unindented, its details indented."""

from collections.abc import Iterable
from datetime import tzinfo
from itertools import pairwise, zip_longest
from typing import Any

import msgspec

from agenteye.engine import units
from agenteye.engine.alerts.alert import Alert
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.causes import NO_RULE, next_step
from agenteye.engine.history.task import Task
from agenteye.engine.ingest.payloads import Payload
from agenteye.engine.ledger.prices import Prices
from agenteye.engine.model import Span, local_id
from agenteye.engine.parsing.previews import text_of, unwrapped
from agenteye.engine.pipeline import Engine
from agenteye.engine.profile.tree import Node, own_cost
from agenteye.engine.redact import Redactor, visible
from agenteye.engine.views.summaries import run_card

MAX_TEXT_CHARS = 1_000_000
MAX_DUMPED_BYTES = 16_384
MAX_TRANSITIONS = 500
_DATED = "%Y-%m-%d %H:%M:%S"
_DUMP_COLUMNS = 16


def section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return [heading, *body, ""] if body else []


def facts(pairs: Iterable[tuple[str, object]]) -> list[str]:
    known = [(name, value) for name, value in pairs if value not in (None, "")]
    width = max((len(name) for name, _ in known), default=0)
    return [f"{name:<{width}}  {value}" for name, value in known]


def span_page(
    span: Span, node: Node | None, payload: Payload | None, prices: Prices, zone: tzinfo | None, redactor: Redactor
) -> list[str]:
    """`payload` is None while it is being fetched. `node` adds what only the tree knows."""
    took = units.duration(span.end - span.start) if span.end and span.start else None
    status = span.status or ("running" if node and node.open else "no end was logged (unverified)")
    overview: list[tuple[str, object]] = [
        ("kind", span.kind),
        ("status", status),
        ("started", span.start and units.clock(span.start, zone, _DATED)),
        ("took", took or (node and units.duration(node.seconds))),
        ("approval", span.asked_at and span.start and f"waited {units.duration(span.start - span.asked_at)} for you"),
        ("model", span.model),
        ("provider", span.provider),
        ("claims", span.paths and ", ".join(span.paths)),
        ("result size", span.result_tokens and f"{span.result_tokens:,} tokens"),
        ("id", local_id(span.id)),
    ]
    page = section(span.name or span.model or span.kind or "span", facts(overview))
    page += section("Usage and cost", _usage(span, prices))
    if node and node.children and node.calls:
        figures = (("model calls", f"{node.calls:,}"), ("tokens", node_tokens(node)), ("cost", node_cost(node)))
        page += section("With everything below it", facts(figures))
    page += section("Interpreter", vm_facts(span.vm))
    if payload is None:
        return page + section("Arguments", filter(None, [span.summary])) + ["Reading the rest from its log…"]
    if payload.problem:
        page += section("Only a summary is left", [payload.problem])
    given = span.summary if payload.input is None else payload.input
    page += section("Arguments" if span.kind == "tool" else "Prompt", _value_lines(given, redactor))
    results = [line for value in payload.outputs or [span.result] for line in _value_lines(value, redactor)]
    return page + section("Error" if span.failed else "Reply" if span.kind == "model" else "Result", results)


def node_tokens(node: Node) -> str:
    return units.UNKNOWN if node.calls and node.unmetered == node.calls else units.count(node.tokens)


def node_cost(node: Node) -> str:
    return units.dollars(node.cost_usd, floor=node.unpriced > 0)


def vm_facts(vm: dict[str, int | bool | None] | None) -> list[str]:
    names = {
        "calls": "Python calls",
        "c_calls": "C calls",
        "heap_growth_blocks": "heap growth (blocks)",
        "starts": "times started",
    }
    figures = [(label, f"{vm[key]:,}") for key, label in names.items() if vm and vm.get(key) is not None]
    return facts([*figures, ("note", "heap growth is approximate" if vm and vm.get("approximate") else None)])


def _usage(span: Span, prices: Prices) -> list[str]:
    usage, cost = span.usage, own_cost(span, prices)
    if usage is None:
        lacking = span.kind == "model" and span.end is not None
        return facts(
            [("tokens", "not logged" if lacking else None), ("cost", None if cost is None else units.dollars(cost))]
        )
    rates = (
        None
        if span.cost_usd is not None
        else prices.rates(span.model, span.at or 0, 0 if span.summed else usage.prompt)
    )
    kinds = (
        ("input (uncached)", usage.input, "input"),
        ("cache read", usage.cache_read, "cache_read"),
        ("cache write, 5 min", usage.cache_write - usage.cache_write_1h, "cache_write"),
        ("cache write, 1 h", usage.cache_write_1h, "cache_write_1h"),
        ("output", usage.output, "output"),
    )
    lines: list[tuple[str, object]] = []
    for label, tokens, kind in kinds:
        rate = getattr(rates, kind) / 1e6 if rates else None
        charge = "" if rate is None else f"  ${tokens * rate / 1e6:.6f}  at ${rate:g} per million"
        lines.append((label, f"{tokens:>9,} tokens{charge}" if tokens or kind in ("input", "output") else None))
    basis = "as the log reports it" if span.cost_usd is not None else "by the price table"
    total = f"unpriced: {span.model or 'the model'} has no price" if cost is None else f"${cost:.6f}, {basis}"
    return facts([*lines, ("web searches", usage.web_searches or None), ("cost", total)])


def _value_lines(value: Any, redactor: Redactor) -> list[str]:
    """Text as text; of an object, each field on its own, so that a command or a patch reads as it was written."""
    if isinstance(value, dict):
        lines = []
        for name, item in value.items():
            first, *rest = _value_lines(item, redactor) or [""]
            nested = rest or isinstance(item, dict)
            lines += (
                [f"{visible(name)}:", *(f"  {line}" for line in (first, *rest))]
                if nested
                else [f"{visible(name)}: {first}"]
            )
        return lines
    text = text_of(value)
    if isinstance(value, list) and text.startswith("[") and len(text) > 70 and isinstance(unwrapped(text), list):
        text = msgspec.json.format(text)
    lines = redactor.block(text[:MAX_TEXT_CHARS]).rstrip().split("\n") if text else []
    return [*lines, f"… and {len(text) - MAX_TEXT_CHARS:,} more characters"] if len(text) > MAX_TEXT_CHARS else lines


def line_page(about: list[tuple[str, object]], text: str, raw: bytes | str | None, redactor: Redactor) -> list[str]:
    """A log line, and its escaped form beside its bytes. `raw` is its bytes, or why they cannot be had."""
    page = section("Line", facts(about)) + section("Text", text.split("\n"))
    if not isinstance(raw, bytes):
        return page + section("Bytes", filter(None, [raw]))
    written = raw[: MAX_DUMPED_BYTES * 2].decode("utf-8", "surrogateescape")
    safe = redactor.redact(written)
    if redactor.block(safe).count("[REDACTED]") != safe.count("[REDACTED]"):
        safe = redactor.block(safe)  # colour codes were hiding a secret from the rules
    return page + section(
        "Bytes beside their escaped form (secrets redacted)", _dump(safe.encode("utf-8", "surrogateescape"))
    )


def _dump(data: bytes) -> Iterable[str]:
    for offset in range(0, min(len(data), MAX_DUMPED_BYTES), _DUMP_COLUMNS):
        piece = data[offset : offset + _DUMP_COLUMNS]
        escaped = piece.decode("latin-1").encode("unicode_escape").decode().replace("\\\\", "\\")
        yield f"{offset:04x}  {piece.hex(' '):<{3 * _DUMP_COLUMNS}} {escaped}"
    if len(data) > MAX_DUMPED_BYTES:
        yield "… and more"


def alert_page(engine: Engine, book: AlertBook, alert: Alert) -> list[str]:
    zone, task = engine.config.zone, engine.tasks.named(alert.task)
    overview: list[tuple[str, object]] = [
        ("what", alert.message),
        ("task", task and task.label),
        ("state", f"{book.state_of(alert)}, severity {alert.severity:.2f}, count {alert.count:,}"),
        ("when", f"{units.clock(alert.first_at, zone, _DATED)} to {units.clock(alert.last_at, zone)}"),
        ("spent meanwhile", task and units.dollars(book.spent(alert))),
        ("likely cause", (alert.cause or NO_RULE) if alert.kind in ("errors", "loop", "anomaly") else None),
        ("next step", next_step(alert.kind, alert.cause)),
    ]
    return facts(overview)


def task_page(engine: Engine, book: AlertBook, task: Task) -> list[str]:
    """Its summary card, with its sub-agents counted in, and its timeline."""
    card: dict[str, Any] = run_card(engine, book, task)
    totals, zone = card["totals"], engine.config.zone
    kinds = (
        ("input_tokens", "in"),
        ("cache_read_tokens", "cache read"),
        ("cache_write_tokens", "cache write"),
        ("output_tokens", "out"),
    )
    overview: list[tuple[str, object]] = [
        ("outcome", engine.status(task).line),
        ("started", units.clock(task.first_at, zone, _DATED)),
        ("duration", units.duration(card["duration_ms"] / 1000)),
        ("calls", f"{totals['model_calls']:,} model, {totals['tool_calls']:,} tool ({totals['tool_errors']:,} failed)"),
        ("sub-agents", totals["subagents"] or None),
        ("tokens", ", ".join(f"{units.count(totals[key])} {label}" for key, label in kinds)),
        ("cost", units.dollars(totals["cost_usd"], floor=totals["unpriced_calls"] > 0)),
        ("model", task.model),
        ("claims", task.paths and ", ".join(task.paths)),
        ("project", task.project),
        ("log", f"{task.source} ({task.format})"),
        ("id", task.id),
    ]
    alerts = [*(units.plural(count, f"{kind} alert") for kind, count in card["alerts"].items()), card["worst_alert"]]
    patterns = (f"×{item['count']:<4} {item['level']:<7} {item['template']}" for item in card["patterns"])
    return [
        *section(task.label, facts(overview)),
        *section("Interpreter", vm_facts(task.vm)),
        *section("Alerts", filter(None, alerts)),
        *section("Top patterns", patterns),
        *section("Timeline", timeline(engine, task)),
    ]


def timeline(engine: Engine, task: Task) -> list[str]:
    """Every change of state that the log shows, with how long each lasted. Sampling never thins it."""
    moments = [
        (note.at or 0, note.text) for note in engine.notes.of_tasks([task.key], MAX_TRANSITIONS, transitions=True)
    ]
    for span in engine.spans.waits_and_turns(task.key, MAX_TRANSITIONS):
        if span.kind == "turn":
            moments.append((span.start or 0, f"working: {span.summary}" if span.summary else "working"))
            if span.end is not None and span.end != task.state_at:
                moments.append((span.end, "failed" if span.failed else "waiting"))
        elif (asked := span.asked_at or span.start) and (answered := span.start if span.asked_at else span.end):
            moments += [(asked, f"blocked: {span.summary or span.name}"), (answered, "working")]
    if not moments or min(moments)[0] > (task.first_at or 0) + 1:
        moments.insert(0, (task.first_at or 0, "started"))
    moments.sort(key=lambda moment: moment[0])
    moments.append((max(task.last_at or 0, moments[-1][0]), engine.status(task).line))
    lasted = [units.duration(later - at) for (at, _), (later, _) in pairwise(moments)]
    rows = zip_longest(moments, lasted, fillvalue=None)
    return [
        f"{units.clock(moment[0], engine.config.zone)}  {took or '':>7}  {moment[1]}" for moment, took in rows if moment
    ][-MAX_TRANSITIONS:]
