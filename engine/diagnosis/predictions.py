"""Checks what an earlier scan expected of its fixes against the runs of this one."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agenteye.engine.errors import AgenteyeError, UsageError, reason_of
from agenteye.engine.redact import Redactor

_Figure = Annotated[float, Meta(ge=0, le=1e18)] | None


class _Evidence(Struct):
    reason: str = ""


class _Finding(Struct):
    pattern: str
    verdict: str
    subject: str = ""
    expect: str = ""
    evidence: _Evidence = msgspec.field(default_factory=_Evidence)


class Scanned(Struct):
    """What a comparison needs of a run in `scan --json`."""

    run: str
    findings: list[_Finding]
    name: str = ""
    over: bool = True
    timed: bool = True
    duration_ms: _Figure = None
    tokens: _Figure = None
    cost_usd: _Figure = None

    def figures(self) -> dict[str, Any]:
        tokens = None if self.tokens is None else round(self.tokens)
        duration = self.duration_ms if self.timed else None
        return {"run": self.run, "duration_ms": duration, "tokens": tokens, "cost_usd": self.cost_usd}


class _Scan(Struct):
    runs: list[Scanned]


class Prediction(Struct):
    """`held` is None while the later run is going on and the pattern has not come back."""

    pattern: str
    subject: str
    expect: str
    held: bool | None
    observed: str
    earlier_run: str
    run: str


def read_earlier(path: str, redactor: Redactor) -> list[Scanned]:
    try:
        with open(path, "rb") as file:
            data = file.read()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        runs = msgspec.json.decode(text, type=_Scan).runs
    except OSError as error:
        raise AgenteyeError(f"{path}: {reason_of(error)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not the output of agenteye scan --json: {error}") from None
    for run in runs:
        run.run, run.name = redactor.line(run.run), redactor.line(run.name)
        run.findings = [finding for finding in run.findings if finding.verdict == "detected"]
        for finding in run.findings:
            finding.pattern, finding.subject = redactor.line(finding.pattern), redactor.line(finding.subject)
            finding.expect = redactor.line(finding.expect, 1000)
    return runs


class Check:
    """Pairs each earlier run with the latest new run of its name, or else the latest new run, or else itself."""

    def __init__(self, earlier: list[Scanned]) -> None:
        self._earlier = earlier
        self._ids, self._names = {run.run for run in earlier}, {run.name for run in earlier}
        self._namesakes: dict[str, Scanned] = {}
        self._again: dict[str, Scanned] = {}
        self._latest: Scanned | None = None

    def add(self, run_json: dict[str, Any]) -> None:
        """Runs come oldest first."""
        run = msgspec.convert(run_json, Scanned)
        if run.run in self._ids:
            self._again[run.run] = run
        elif run.tokens != 0 or run_json["top_self"]:
            self._latest = run
            if run.name in self._names:
                self._namesakes[run.name] = run

    def pairs(self) -> Iterator[tuple[Scanned, Scanned]]:
        for before in self._earlier:
            after = self._namesakes.get(before.name) or self._latest or self._again.get(before.run)
            if after and (before.findings or len(self._earlier) == 1):
                yield before, after

    def predictions(self) -> Iterator[Prediction]:
        for before, after in self.pairs():
            yield from predictions_of(before, after)


def predictions_of(before: Scanned, after: Scanned) -> Iterator[Prediction]:
    """A finding that is back under another name has not gone; another of the earlier findings is its own affair."""
    known = {(finding.pattern, finding.subject) for finding in before.findings}
    for finding in before.findings:
        alike = [later for later in after.findings if later.pattern == finding.pattern]
        back = [later for later in alike if later.verdict != "not_detected" and later.subject == finding.subject]
        back += [
            later for later in alike if later.verdict == "detected" and (later.pattern, later.subject) not in known
        ]
        if back:
            held, observed = False, back[0].evidence.reason
        elif not after.over:
            held, observed = None, "Not so far, but the run is still going on."
        else:
            gone = [later.evidence.reason for later in alike if later.verdict == "not_detected"]
            held, observed = True, gone[0] if gone else "This finding is gone."
        yield Prediction(finding.pattern, finding.subject, finding.expect, held, observed, before.run, after.run)
