"""The habits that cost most over many runs. Their dollars add up, since none is claimed twice."""

from msgspec import Struct, field

from agenteye.engine.diagnosis.digest import Detected, Digest
from agenteye.engine.diagnosis.recurring import OTHERS
from agenteye.engine.diagnosis.worth import WORTH_USD

DAYS = 30
# Further projects are added up under OTHERS, so the sums stay whole.
MAX_ROWS = 2000
# Past the first few, a habit is named only if it takes this share of the spending.
FEWEST_HABITS, MAX_HABITS, LEAST_SHARE = 3, 5, 0.01
_TITLES = {
    "late_compaction": "Long conversations go on uncompacted",
    "cache_miss": "The cache is lost and paid for again",
    "context_debt": "Large results are carried unused",
    "fixed_prompt": "Every call carries a large setup",
    "rereading": "The same lines are read again",
    "polling": "Waiting is done by polling",
    "failed_edits": "Edits fail and are made again",
    "staircase": "Tool calls are asked for one by one",
    "skyline": "Model calls follow one another",
    "cliff": "Runs end in a failure",
}


class Row(Struct):
    """An entry of `advice` in `scan --json`. `fix` is that of the dearest finding, which is in `worst_run`."""

    pattern: str
    project: str | None
    runs: int = 0
    saves_usd: float = 0.0
    fix: str = ""
    worst_run: str = ""


class Example(Struct):
    run: str
    name: str
    project: str | None
    began: float | None
    finding: Detected


class Habit(Struct):
    """One pattern over all projects."""

    pattern: str
    runs: int = 0
    saves_usd: float = 0.0
    # The dearest case in each client, whose fix is in that client's words.
    examples: dict[str, Example] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return _TITLES[self.pattern]

    def worst_first(self) -> list[tuple[str, Example]]:
        return sorted(self.examples.items(), key=lambda item: -item[1].finding.own_usd)


class Advice:
    def __init__(self) -> None:
        self.runs = self.unpriced_calls = 0
        self.cost_usd = self.saves_usd = 0.0
        self._rows: dict[tuple[str, str | None], Row] = {}
        self._worst: dict[tuple[str, str | None], float] = {}
        self._habits: dict[str, Habit] = {}

    def add(self, digest: Digest) -> None:
        self.runs += 1
        self.cost_usd += digest.cost_usd or 0
        self.unpriced_calls += digest.unpriced_calls
        self.saves_usd += digest.saves_usd
        by_pattern: dict[str, list[Detected]] = {}
        for finding in digest.detected:
            if finding.own_usd > 0:
                by_pattern.setdefault(finding.pattern, []).append(finding)
        for findings in by_pattern.values():
            worst = max(findings, key=lambda finding: finding.own_usd)
            self._count(digest, worst, sum(finding.own_usd for finding in findings))

    def _count(self, digest: Digest, worst: Detected, usd: float) -> None:
        key = (worst.pattern, digest.project)
        if key not in self._rows and len(self._rows) >= MAX_ROWS:
            key = (worst.pattern, OTHERS)
        row = self._rows.setdefault(key, Row(*key))
        row.runs, row.saves_usd = row.runs + 1, round(row.saves_usd + usd, 10)
        if worst.own_usd >= self._worst.get(key, 0):
            self._worst[key], row.fix, row.worst_run = worst.own_usd, worst.habit, digest.run
        habit = self._habits.setdefault(worst.pattern, Habit(worst.pattern))
        habit.runs, habit.saves_usd = habit.runs + 1, habit.saves_usd + usd
        known = habit.examples.get(digest.client)
        if known is None or worst.own_usd >= known.finding.own_usd:
            habit.examples[digest.client] = Example(digest.run, digest.name, digest.project, digest.began, worst)

    def rows(self) -> list[Row]:
        """Dearest first."""
        return sorted(self._rows.values(), key=lambda row: -row.saves_usd)

    def habits(self) -> list[Habit]:
        """The few that cost most."""
        worthwhile = (habit for habit in self._habits.values() if habit.saves_usd >= WORTH_USD)
        ranked = sorted(worthwhile, key=lambda habit: -habit.saves_usd)[:MAX_HABITS]
        least = LEAST_SHARE * self.cost_usd
        return [habit for rank, habit in enumerate(ranked) if rank < FEWEST_HABITS or habit.saves_usd >= least]
