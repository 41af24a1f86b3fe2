"""A scan as text: the runs that matter most, what recurs among all of them, and what became of the predictions."""

import sys
import textwrap
from collections.abc import Iterator
from heapq import heappush, heappushpop

from agenteye.cli.runs import columns
from agenteye.cli.tables import table
from agenteye.engine import units
from agenteye.engine.diagnosis.diagnose import Diagnosis
from agenteye.engine.diagnosis.predictions import Check, Scanned, predictions_of
from agenteye.engine.diagnosis.recurring import Ranking
from agenteye.engine.diagnosis.text import diagnosis_lines, pattern_name
from agenteye.engine.glyphs import asciified
from agenteye.engine.profile.tree import WIDTHS
from agenteye.engine.profile.widths import amount

MAX_RUNS, MAX_RECURRING = 5, 15
_OUTCOMES = {True: "✓ held", False: "✗ did not hold", None: "? too early to tell"}


def print_scan(diagnoses: Iterator[Diagnosis], ranking: Ranking, check: Check | None, ascii_only: bool) -> None:
    kept: list[tuple[tuple[float, ...], list[str]]] = []
    count = flagged = 0
    for count, diagnosis in enumerate(diagnoses, 1):
        detected = [finding for finding in diagnosis.findings if finding.verdict == "detected"]
        flagged += bool(detected)
        rank = (sum(finding.saving.usd or 0 for finding in detected), len(detected), diagnosis.run.root.cost, count)
        (heappush if len(kept) < MAX_RUNS else heappushpop)(kept, (rank, diagnosis_lines(diagnosis)))
    sections = [_wrapped(lines) for _, lines in sorted(kept, reverse=True)]
    if count > 1:
        summary = f"{count:,} runs, {flagged:,} with a finding."
        if count > MAX_RUNS:
            summary += f" Above are the top {MAX_RUNS} by saving, then by cost; --run ID shows another and --json all."
        sections += [_wrapped([summary]), _recurring(ranking)]
    if check:
        sections += [_wrapped(_comparison(*pair)) for pair in check.pairs()] or [["No earlier prediction to check."]]
    if text := "\n\n".join("\n".join(section) for section in sections if section):
        print(asciified(text) if ascii_only else text)


def _wrapped(lines: list[str]) -> list[str]:
    """For a terminal only: in a pipe a line stays whole, for grep."""
    if not sys.stdout.isatty():
        return lines
    wrapper = textwrap.TextWrapper(columns(), subsequent_indent="    ", break_on_hyphens=False)
    return [part for line in lines for part in wrapper.wrap(line) or [""]]


def _recurring(ranking: Ranking) -> list[str]:
    ranked = ranking.costliest_first()
    rows = [
        (
            f"{pattern_name(row.pattern)}: {row.subject}",
            f"{row.runs:,}",
            f"{row.findings:,}",
            units.dollars(row.saves_usd),
            units.count(row.saves_tokens),
            units.duration(row.saves_ms and row.saves_ms / 1000),
            row.worst_run,
        )
        for row in ranked[:MAX_RECURRING]
    ]
    headings = ("FINDING", ">RUNS", ">TIMES", ">WOULD SAVE", ">TOKENS", ">TIME", "WORST RUN")
    rest = [f"… and {len(ranked) - len(rows):,} more; --json has them all"] * (len(ranked) > len(rows))
    return table(headings, rows, [0, 6]) + rest if rows else []


def _comparison(before: Scanned, after: Scanned) -> list[str]:
    lines = [f"Against the earlier scan: {before.run} → {after.run}"]
    for width, key in zip(WIDTHS, ("duration_ms", "tokens", "cost_usd"), strict=True):
        old, new = (
            value and value / (1000 if width == "time" else 1)
            for value in (before.figures()[key], after.figures()[key])
        )
        change = f" ({new / old - 1:+.0%})" if old and new is not None else ""
        lines.append(f"  {width.capitalize():<7}{amount(old, width)} → {amount(new, width)}{change}")
    for prediction in predictions_of(before, after):
        lines.append(f"  {pattern_name(prediction.pattern)} {_OUTCOMES[prediction.held]}: {prediction.expect}")
        if prediction.held is False:
            lines.append(f"    {prediction.observed}")
    return lines
