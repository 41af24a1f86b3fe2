"""Puts every pattern to one run."""

from heapq import nlargest

from msgspec import Struct

from agenteye.engine.diagnosis import cache_miss, cliff, context_debt, skyline, staircase
from agenteye.engine.diagnosis.case import Case
from agenteye.engine.diagnosis.finding import VERDICTS, Finding, Opportunity
from agenteye.engine.diagnosis.narrative import narrate
from agenteye.engine.ingest.payloads import Payloads
from agenteye.engine.ledger.prices import Prices
from agenteye.engine.profile.tree import Node, Run, Width
from agenteye.engine.profile.widths import caveats

TOP_SPANS = 5


class Diagnosis(Struct):
    run: Run
    # The width that was used, which `notes` explains if it is not the one asked for.
    width: Width
    timed: bool
    notes: list[str]
    narrative: str
    top_self: list[Node]
    # At least one for each pattern: by verdict, then by what they would save.
    findings: list[Finding]
    opportunities: list[Opportunity]
    # The pattern of each span in a detected finding, by the span's global id.
    guilty: dict[str, str]


def diagnose(run: Run, payloads: Payloads, prices: Prices, width: Width = "time") -> Diagnosis:
    """Blocks while it reads arguments and results again. It touches nothing of the engine's."""
    case = Case(run, payloads, prices, width)
    stairs, opportunities = staircase.find(case)
    ending = cliff.find(case)
    findings = [*skyline.find(case), *ending, *stairs, *context_debt.find(case), *cache_miss.find(case)]
    findings.sort(
        key=lambda item: (VERDICTS.index(item.verdict), -(item.saving.of(case.width) or 0), -(item.saving.usd or 0))
    )
    detected = [finding for finding in reversed(findings) if finding.verdict == "detected"]
    widest = nlargest(TOP_SPANS, case.nodes, key=lambda node: node.self_value(case.width))
    return Diagnosis(
        run,
        case.width,
        case.timed,
        ([case.fallback] if case.fallback else []) + caveats(run, case.width) + case.notes,
        narrate(case, ending[0]),
        [node for node in widest if node.self_value(case.width) > 1e-9],
        findings,
        opportunities,
        {node.span.id: finding.pattern for finding in detected for node in finding.nodes},
    )
