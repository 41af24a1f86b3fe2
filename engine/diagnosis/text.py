"""A diagnosis as plain lines: headings at the margin, details indented, nothing wrapped."""

from collections.abc import Iterator

from agenteye.engine import units
from agenteye.engine.diagnosis.diagnose import Diagnosis
from agenteye.engine.diagnosis.finding import Finding, Saving, called, listed
from agenteye.engine.profile.widths import amount

# JSON has them all.
MAX_FINDINGS, MAX_OPPORTUNITIES = 10, 3


def diagnosis_lines(diagnosis: Diagnosis) -> list[str]:
    heading = [f"Run {diagnosis.run.task.id}", *(f"  {line}" for line in (diagnosis.narrative, *diagnosis.notes))]
    reported = [finding for finding in diagnosis.findings if finding.verdict != "not_detected"]
    absent = [finding for finding in diagnosis.findings if finding.verdict == "not_detected"]
    sections = [heading, list(_widest(diagnosis)), *map(_finding, reported[:MAX_FINDINGS])]
    if len(reported) > MAX_FINDINGS:
        sections.append([f"And {units.plural(len(reported) - MAX_FINDINGS, 'smaller finding')}; --json has them all"])
    if len(saving := [finding.own_usd for finding in reported if finding.own_usd]) > 1:
        whole = diagnosis.run.root.cost
        together = f"{units.dollars(sum(saving))} of {units.dollars(whole)} ({sum(saving) / whole:.0%})"
        sections.append(["All fixes together", f"  Save about {together}, with no dollar counted twice."])
    if pairs := diagnosis.opportunities[:MAX_OPPORTUNITIES]:
        sections.append(["Opportunities", *(f"  {pair.fix} Saves about {_saved(pair.saving)}." for pair in pairs)])
    if absent:
        verdict = "Not detected" if reported else "Nothing detected"
        sections.append([verdict, *(f"  {pattern_name(item.pattern)}: {item.reason}" for item in absent)])
    return [line for section in sections if section for line in ("", *section)][1:]


def pattern_name(pattern: str) -> str:
    return pattern.replace("_", " ").capitalize()


def _widest(diagnosis: Diagnosis) -> Iterator[str]:
    width = diagnosis.width
    figures = [amount(node.self_value(width), width) for node in diagnosis.top_self]
    names = [called(node) for node in diagnosis.top_self]
    if figures:
        yield f"Widest spans by self {width}"
    for node, figure, name in zip(diagnosis.top_self, figures, names, strict=True):
        share = node.self_value(width) / diagnosis.run.root.value(width)
        when = f" at {units.duration(node.start)}" if diagnosis.timed and names.count(name) > 1 else ""
        yield f"  {share:>6.1%}  {figure:>{max(map(len, figures))}}  {name}{when}"


def _finding(finding: Finding) -> list[str]:
    verdict = "detected" if finding.verdict == "detected" else "on the watch list"
    saved = _saved(finding.saving)
    return [
        f"{pattern_name(finding.pattern)}: {verdict} · confidence {finding.confidence} · effort {finding.effort}",
        f"  {finding.reason}",
        f"  Fix: {finding.fix}",
        f"  Expect: {finding.expect}",
        *([f"  Saves about {saved}."] if saved else []),
    ]


def _saved(saving: Saving) -> str:
    return listed([amount(value, width) for width in ("time", "tokens", "cost") if (value := saving.of(width))])
