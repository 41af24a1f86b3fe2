"""A diagnosis under the keys of `scan --json`."""

from typing import Any

from agenteye.engine.diagnosis.diagnose import Diagnosis
from agenteye.engine.diagnosis.finding import Finding, Saving
from agenteye.engine.model import local_id
from agenteye.engine.profile.tree import Node
from agenteye.engine.profile.widths import milliseconds


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, Any]:
    run, width = diagnosis.run, diagnosis.width
    root = run.root
    return {
        "run": run.task.id,
        "name": root.name,
        "over": run.over,
        "width": width,
        "duration_ms": milliseconds(root.seconds),
        "timed": diagnosis.timed,
        "tokens": None if 0 < root.unmetered == root.calls else root.tokens,
        "cost_usd": _dollars(root.cost_usd),
        "unpriced_calls": root.unpriced,
        "notes": diagnosis.notes,
        "narrative": diagnosis.narrative,
        "top_self": [
            {
                "name": node.name,
                "span": local_id(node.span.id),
                "self_ms": milliseconds(node.self_value("time")) if diagnosis.timed else None,
                "self_tokens": None if node.unmetered and not node.tokens else node.self_value("tokens"),
                "self_cost_usd": None if node.cost_usd is None else _dollars(node.self_value("cost")),
                "share": round(node.self_value(width) / root.value(width), 6),
            }
            for node in diagnosis.top_self
        ],
        "findings": [_finding(finding) for finding in diagnosis.findings],
        "opportunities": [
            {"spans": _ids(pair.nodes), **_saves(pair.saving), "fix": pair.fix} for pair in diagnosis.opportunities
        ],
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "pattern": finding.pattern,
        "verdict": finding.verdict,
        "subject": finding.subject,
        "spans": _ids(finding.nodes),
        "share": round(finding.share, 6),
        "confidence": finding.confidence,
        "evidence": {"reason": finding.reason, **finding.evidence},
        "fix": finding.fix,
        "expect": finding.expect,
        "effort": finding.effort,
        **_saves(finding.saving),
    }


def _ids(nodes: list[Node]) -> list[str]:
    return [local_id(node.span.id) for node in nodes]


def _saves(saving: Saving) -> dict[str, float | None]:
    return {
        "saves_ms": None if saving.seconds is None else round(saving.seconds * 1000),
        "saves_tokens": None if saving.tokens is None else round(saving.tokens),
        "saves_usd": _dollars(saving.usd),
    }


def _dollars(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 10)
