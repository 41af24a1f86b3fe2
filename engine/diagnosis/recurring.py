"""Which findings come back from run to run, and what they add up to."""

from msgspec import Struct

from agenteye.engine.diagnosis.digest import Detected, Digest
from agenteye.engine.diagnosis.finding import total

# Further subjects are added up under OTHERS, so the sums stay whole.
MAX_SUBJECTS = 2000
OTHERS = "(others)"


class Recurring(Struct):
    """`fix` is that of the costliest finding, which is in `worst_run`."""

    pattern: str
    subject: str
    runs: int = 0
    findings: int = 0
    saves_usd: float | None = None
    saves_tokens: float | None = None
    saves_ms: float | None = None
    worst_run: str = ""
    fix: str = ""


class Ranking:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], Recurring] = {}
        self._worst: dict[tuple[str, str], float] = {}

    def add(self, digest: Digest) -> None:
        counted = set()
        for finding in digest.detected:
            key = (finding.pattern, finding.subject)
            if key not in self._rows and len(self._rows) >= MAX_SUBJECTS:
                key = (finding.pattern, OTHERS)
            row = self._rows.setdefault(key, Recurring(*key))
            row.runs += key not in counted
            counted.add(key)
            _count(row, finding)
            if (finding.saving.usd or 0) >= self._worst.get(key, 0):
                self._worst[key] = finding.saving.usd or 0
                row.worst_run, row.fix = digest.run, finding.fix

    def costliest_first(self) -> list[Recurring]:
        return sorted(self._rows.values(), key=lambda row: (-(row.saves_usd or 0), -row.runs, -(row.saves_ms or 0)))


def _count(row: Recurring, finding: Detected) -> None:
    def plus(so_far: float | None, more: float | None, digits: int | None = None) -> float | None:
        summed = total([so_far, more])
        return None if summed is None else round(summed, digits)

    saving = finding.saving
    row.findings += 1
    row.saves_usd = plus(row.saves_usd, saving.usd, 10)
    row.saves_tokens = plus(row.saves_tokens, saving.tokens)
    row.saves_ms = plus(row.saves_ms, saving.seconds and saving.seconds * 1000)
