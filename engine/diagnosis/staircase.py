"""Staircase: tool calls made one after another that could have run together."""

from collections import deque
from collections.abc import Iterator
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from agenteye.engine import units
from agenteye.engine.diagnosis.case import SLACK_SECONDS, Case, prompt_of, unexplained_growth
from agenteye.engine.diagnosis.dependence import Call, obstacle
from agenteye.engine.diagnosis.effects import keeps_its_place
from agenteye.engine.diagnosis.finding import (
    READ,
    Finding,
    Opportunity,
    Saving,
    absent,
    called,
    confidence,
    listed,
    total,
)
from agenteye.engine.profile.tree import Node
from agenteye.engine.profile.widths import amount, milliseconds

FEWEST_CALLS = 3
# A call is compared with this many before it, so a longer staircase is reported in parts.
MAX_STEPS = 32
MAX_OPPORTUNITIES = 10
# With no round trip to save, the time saved must reach one of these.
_WORTH_SHARE, _WORTH_SECONDS = 0.01, 1.0


class _Step(NamedTuple):
    tool: Node
    # The model calls since the step before.
    trips: list[Node]


def find(case: Case) -> tuple[list[Finding], list[Opportunity]]:
    rows = [row for parent in case.nodes if len(parent.children) > 1 for row in _rows(parent) if len(row) > 1]
    calls = (Call(*pair) for pair in case.payloads(step.tool for row in rows for step in row))
    findings: list[Finding] = []
    pairs: list[Opportunity] = []
    broken: list[tuple[list[_Step], str]] = []
    for row in rows:
        stairs, loose, reason = _split(row, islice(calls, len(row)))
        findings += [_finding(case, steps) for steps in stairs if _is_worthwhile(case, steps)]
        pairs += _opportunities(case, [steps for steps in loose if _is_worthwhile(case, steps)])
        if reason and not stairs and len(row) >= FEWEST_CALLS:
            broken.append((row, reason))
    best = nlargest(MAX_OPPORTUNITIES, pairs, key=lambda pair: pair.saving.of(case.width) or 0)
    return findings or [_not_found(case, broken)], best


def _rows(parent: Node) -> Iterator[list[_Step]]:
    """Tool calls in strict sequence. Those that overlap, or that a streamed reply asked for at once, are together."""
    children = [
        child for child in parent.children if child.children or child.span.kind != "step" or child.span.compaction
    ]
    client = parent.span.kind == "turn"
    together = _together(children, client)
    row: list[_Step] = []
    trips: list[Node] = []
    asker: Node | None = None
    for child in children:
        if child.span.kind == "model" and not child.span.compaction:
            if client and row and asker and not trips and unexplained_growth(asker, child, [row[-1].tool]):
                yield row
                row = []
            trips.append(asker := child)
            continue
        if child in together or not _is_movable(child):
            yield row
            row = []
        else:
            row.append(_Step(child, trips if row else []))
        trips = []
    yield row


def _together(children: list[Node], client: bool) -> set[Node]:
    found: set[Node] = set()
    reply: Node | None = None
    last: Node | None = None
    furthest: Node | None = None
    for child in children:
        if child.span.kind == "model":
            reply, last = child, None
        elif child.span.kind == "tool":
            if furthest and child.start < furthest.end - SLACK_SECONDS:
                found.update((furthest, child))
            if last and (child.start == last.start or (client and reply and last.start < reply.end)):
                found.update((last, child))
            last = child
            furthest = child if furthest is None or child.end >= furthest.end else furthest
    return found


def _is_movable(node: Node) -> bool:
    span = node.span
    if span.kind != "tool" or node.open or node.estimated or span.status in ("denied", "cancelled"):
        return False
    return not keeps_its_place(span) and not any(inner.span.kind == "tool" for inner in islice(node.walk(), 1, None))


def _split(row: list[_Step], calls: Iterator[Call]) -> tuple[list[list[_Step]], list[list[_Step]], str | None]:
    """A row's staircases, the independent neighbours outside them, and the first obstacle."""
    recent: deque[Call] = deque(maxlen=MAX_STEPS)
    # For each step, the nearest earlier one that it has to wait for.
    waits_for: list[int] = []
    first_reason = None
    for index, call in enumerate(calls):
        waits_for.append(index - MAX_STEPS)
        asked = False
        for back, earlier in zip(range(index - 1, -1, -1), reversed(recent), strict=False):
            asked = asked or bool(row[back + 1].trips)
            if reason := obstacle(earlier, call, asked):
                waits_for[index], first_reason = back, first_reason or reason
                break
        recent.append(call)
    stairs, pairs = [], []
    start = 0
    while start < len(row):
        end = start + 1
        while end < len(row) and waits_for[end] < start:
            end += 1
        if end - start >= FEWEST_CALLS:
            stairs.append(row[start:end])
            if pairs and pairs[-1][1] is row[start]:
                pairs.pop()
            start = end
        else:
            pairs += [row[start:end]] if end - start == 2 else []
            start += 1
    return stairs, pairs, first_reason


def _trips(steps: list[_Step]) -> list[Node]:
    return [trip for step in steps[1:] for trip in step.trips]


def _saving(case: Case, steps: list[_Step]) -> Saving:
    """A reply's arguments still have to be written, so a round trip saves no more than the quickest one took."""
    trips, seconds = _trips(steps), [step.tool.seconds for step in steps]
    waited = len(trips) * min((trip.seconds for trip in trips), default=0)
    return Saving(
        sum(seconds) - max(seconds) + waited if case.timed else None,
        total([prompt_of(trip) or None for trip in trips]),
        total([case.resending(trip) for trip in trips]),
    )


def _is_worthwhile(case: Case, steps: list[_Step]) -> bool:
    least = min(_WORTH_SECONDS, _WORTH_SHARE * case.run.root.seconds)
    return bool(_trips(steps)) or (case.timed and (_saving(case, steps).seconds or 0) >= least)


def _fix(steps: list[_Step]) -> str:
    names = listed([called(step.tool) for step in steps])
    if _trips(steps):
        return f"Have the model ask for {names} in one reply: tell it to batch independent tool calls."
    return f"Run {names} at the same time."


def _opportunities(case: Case, pairs: list[list[_Step]]) -> Iterator[Opportunity]:
    """The best first, and no call in two of them, so that their savings add up."""
    used: set[Node] = set()
    found = [Opportunity([step.tool for step in steps], _saving(case, steps), _fix(steps)) for steps in pairs]
    for pair in sorted(found, key=lambda pair: -(pair.saving.of(case.width) or 0)):
        if used.isdisjoint(pair.nodes):
            used.update(pair.nodes)
            yield pair


def _finding(case: Case, steps: list[_Step]) -> Finding:
    tools, trips = [step.tool for step in steps], _trips(steps)
    measured = tools if case.width == "time" else [*tools, *trips]
    seconds = sum(trip.seconds for trip in trips) if case.timed else None
    tokens = total([None if trip.unmetered else trip.tokens for trip in trips])
    usd = total([trip.cost_usd for trip in trips])
    reason = f"{len(tools)} independent tool calls ran one after another"
    reason += f": {case.arithmetic(tools, 'time')}." if case.timed else "."
    if trips:
        figures = [amount(seconds, "time")] * case.timed + [amount(tokens, "tokens"), units.dollars(usd)]
        reason += f" The {units.plural(len(trips), 'model round trip')} between them took {listed(figures)}."
    widest = f", about {amount(max(tool.seconds for tool in tools), 'time')} wide" if case.timed else ""
    return Finding(
        pattern="staircase",
        verdict="detected",
        nodes=tools,
        subject=", ".join(sorted({tool.name for tool in tools})[:4]),
        share=case.share(measured),
        confidence=confidence(READ, len(tools), FEWEST_CALLS, tools),
        reason=reason,
        evidence={
            "calls": len(tools),
            "round_trips": len(trips),
            "round_trip_ms": None if seconds is None else milliseconds(seconds),
            "round_trip_tokens": tokens,
            "round_trip_cost_usd": usd,
        },
        fix=_fix(steps),
        expect=f"The {len(tools)} calls stand in parallel lanes{widest}, with no model call between them.",
        saving=_saving(case, steps),
    )


def _not_found(case: Case, broken: list[tuple[list[_Step], str]]) -> Finding:
    if not broken:
        return absent("staircase", f"No {FEWEST_CALLS} tool calls in sequence would gain from running together.")
    row, reason = max(broken, key=lambda item: sum(step.tool.seconds for step in item[0]))
    tools = [step.tool for step in row]
    finding = absent("staircase", f"{len(row)} tool calls ran one after another, but {reason}.", READ, tools)
    finding.share = case.share(tools)
    return finding
