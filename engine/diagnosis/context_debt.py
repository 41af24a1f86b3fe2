"""Context debt: one large result is sent again with every later prompt, and little of it is used."""

from collections.abc import Iterator
from heapq import nlargest
from typing import NamedTuple

from agenteye.engine import units
from agenteye.engine.diagnosis.case import CHARS_PER_TOKEN, SLACK_SECONDS, Case, prompt_of, result_size
from agenteye.engine.diagnosis.finding import INFERRED, READ, Finding, Saving, absent, called, confidence, total
from agenteye.engine.diagnosis.references import FEWEST_PARTS, Part, parts_of, unreferenced_share
from agenteye.engine.diagnosis.words import text_in, words_in
from agenteye.engine.profile.tree import Node

FEWEST_PROMPTS = 3
# A result is large from the first figure if it is that share of the prompt, and from the last in any prompt.
LARGE_TOKENS, LARGE_SHARE, ALWAYS_LARGE_TOKENS = 2000, 0.2, 8000
UNREFERENCED_SHARE = 0.7
# Of one agent's large results, only the largest are followed and only so many of those read again.
MAX_FOLLOWED, MAX_READ = 200, 20


class _Load(NamedTuple):
    tool: Node
    tokens: int
    # Where it stands in the prompt.
    offset: int
    carriers: list[Node]
    # The positions in the conversation over which it is carried.
    stretch: range


def find(case: Case) -> list[Finding]:
    findings = []
    for calls in case.conversations:
        large = (index for index, node in enumerate(calls) if _could_be_large(node))
        followed = nlargest(MAX_FOLLOWED, large, key=lambda index: result_size(calls[index]))
        loads = [load for index in followed if (load := _follow(calls, index, case.timed))]
        loads = nlargest(MAX_READ, loads, key=lambda load: load.tokens * len(load.carriers))
        findings += [_judge(case, calls, *judged) for judged in _with_shares(case, calls, loads)]
    if reported := [finding for finding in findings if finding.verdict != "not_detected"]:
        return reported
    none = absent("context_debt", f"No large result is carried through {FEWEST_PROMPTS} or more prompts.")
    return [max(findings, key=lambda finding: finding.evidence["payload_tokens"], default=none)]


def _could_be_large(node: Node) -> bool:
    return node.span.kind == "tool" and result_size(node) >= LARGE_TOKENS * (1 if node.span.result_tokens else 0.5)


def _follow(calls: list[Node], index: int, timed: bool) -> _Load | None:
    """The prompts that hold a result: from the one that grew by it, until one shrinks or the agent compacts."""
    tool = calls[index]
    asked = next((at for at in range(index - 1, -1, -1) if prompt_of(calls[at])), None)
    before = 0 if asked is None else prompt_of(calls[asked])
    tokens = result_size(tool)
    carriers: list[Node] = []
    end = index
    for end in range(index + 1, len(calls) + 1):
        if end == len(calls) or calls[end].span.compaction:
            break
        call, size = calls[end], prompt_of(calls[end])
        if not size or (timed and call.start < tool.end - SLACK_SECONDS):
            continue
        last = carriers[-1] if carriers else None if asked is None else calls[asked]
        floor = max(before + tokens / 2, prompt_of(carriers[-1]) - tokens * 0.8 if carriers else tokens * 0.8)
        if size < floor:
            if last and call.span.model != last.span.model:  # a side call, such as for a title
                continue
            break
        if not carriers and asked is not None and tool.span.result_tokens is None:
            tokens = _measured(tool, calls[asked], calls[asked + 1 : end], size - before)
        carriers.append(call)
    if len(carriers) < FEWEST_PROMPTS:
        return None
    first = prompt_of(carriers[0])
    tokens = min(tokens, first)
    if tokens < LARGE_TOKENS or tokens < min(LARGE_SHARE * first, ALWAYS_LARGE_TOKENS):
        return None
    return _Load(tool, tokens, min(before, first - tokens), carriers, range(index + 1, end))


def _measured(tool: Node, asker: Node, between: list[Node], growth: int) -> int:
    """The prompt's growth, shared among the results that came with it. No text has under 2 characters a token."""
    chars = tool.span.result_chars or 0
    everything = sum(node.span.result_chars or 0 for node in between if node.span.kind == "tool")
    growth -= asker.span.usage.output if asker.span.usage else 0
    return round(max(min(growth * chars / max(everything, 1), chars / 2), chars / CHARS_PER_TOKEN / 2))


def _with_shares(case: Case, calls: list[Node], loads: list[_Load]) -> Iterator[tuple[_Load, float | None]]:
    """The unreferenced share of each, or None where the log lacks the text to tell. One pass serves them all."""
    parts: list[list[Part]] = [parts_of(payload) for _, payload in case.payloads(load.tool for load in loads)]
    marks = [set[str]().union(*(part.marks for part in its_parts)) for its_parts in parts]
    used: list[set[str]] = [set() for _ in loads]
    heard = [False] * len(loads)
    wanted = sorted({at for load in loads for at in load.stretch})
    for at, (node, payload) in zip(wanted, case.payloads(calls[at] for at in wanted), strict=True):
        said = words_in(
            text_in(payload.input) if node.span.kind == "tool" else "\n".join(map(text_in, payload.outputs))
        )
        for number, load in enumerate(loads):
            if said and at in load.stretch and (node.start >= load.carriers[0].start or not case.timed):
                used[number] |= said & marks[number]
                heard[number] = True
    for load, its_parts, words, spoke in zip(loads, parts, used, heard, strict=True):
        enough = len(its_parts) >= FEWEST_PARTS or sum(part.chars for part in its_parts) >= load.tokens / 2
        yield load, unreferenced_share(its_parts, words) if enough and spoke else None


def _judge(case: Case, calls: list[Node], load: _Load, unused: float | None) -> Finding:
    tool, tokens, carriers = load.tool, load.tokens, load.carriers
    first, last = prompt_of(carriers[0]), prompt_of(carriers[-1])
    cost = total([case.charge(call, load.offset, load.offset + tokens) for call in carriers])
    guessed = tool.span.result_tokens is None
    reason = (
        f"{called(tool)} returned {'about ' * guessed}{tokens:,} tokens, carried through {len(carriers):,} prompts"
        f" ({first:,} → {last:,}, {last - first:+,}){'' if cost is None else f' for {units.dollars(cost)}'}."
    )
    evidence = {
        "payload_tokens": tokens,
        "payload_estimated": guessed,
        "prompts": len(carriers),
        "growth_tokens": last - first,
        "unreferenced_share": None if unused is None else round(unused, 3),
        "carry_cost_usd": None if cost is None else round(cost, 8),
    }
    edited = any(tool.span.summary in (calls[at].span.writes or ()) for at in load.stretch)
    if edited or (unused is not None and unused < UNREFERENCED_SHARE):
        use = "The agent went on to edit that file." if edited else f"About {1 - (unused or 0):.0%} of it is used."
        finding = absent("context_debt", f"{reason} {use}", READ, [tool])
        finding.evidence = evidence
        return finding
    finding = Finding(
        pattern="context_debt",
        verdict="watch",
        nodes=[tool, *carriers],
        subject=tool.name,
        share=_share(case, load, cost),
        confidence=confidence(INFERRED, 1, 1, [tool, *carriers]),
        reason=f"{reason} The log lacks the text to tell how much of it is used.",
        evidence=evidence,
        fix=f"Make {called(tool)} return only what is needed (a limit, a filter, fewer fields), or drop its result"
        " from the conversation once it has been used.",
        expect=f"{tool.name} returns far less, and no large unused result is carried through {FEWEST_PROMPTS} prompts.",
    )
    if unused is not None:
        finding.verdict = "detected"
        finding.reason = f"{reason} About {unused:.0%} of it is never referred to again."
        finding.confidence = confidence(READ, 1 - UNREFERENCED_SHARE, max(1 - unused, 0.01), finding.nodes)
        seconds = tool.seconds * unused if case.timed else None
        finding.saving = Saving(seconds, tokens * unused * len(carriers), None if cost is None else cost * unused)
    return finding


def _share(case: Case, load: _Load, cost: float | None) -> float:
    whole = case.run.root.value(case.width)
    if case.width == "time" or not whole:
        return case.share([load.tool])
    return min((load.tokens * len(load.carriers) if case.width == "tokens" else cost or 0) / whole, 1.0)
