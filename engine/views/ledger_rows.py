"""The ledger summed by day, model, project or task."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from agenteye.engine.ledger.ledger import SLOT_SECONDS
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.pipeline import Engine
from agenteye.engine.timestamps import day_of

Grouping = Literal["day", "model", "project", "task"]
GROUPINGS: tuple[Grouping, ...] = ("day", "model", "project", "task")
UNKNOWN_KEY = "unknown"


class Row(NamedTuple):
    key: str
    totals: Totals
    # A task's name, where the key is its id.
    name: str | None = None


class Sums(NamedTuple):
    totals: Totals
    by_model: list[Row]
    by_day: list[Row]


def ledger_sums(engine: Engine) -> Sums:
    zone = engine.config.zone
    models: defaultdict[str, Totals] = defaultdict(Totals)
    days: defaultdict[str, Totals] = defaultdict(Totals)
    for (model, slot), totals in engine.ledger.sums("model", "slot").items():
        models[model or UNKNOWN_KEY] += totals
        days[day_of(slot * SLOT_SECONDS, zone) if slot else UNKNOWN_KEY] += totals
    by_day = [Row(day, totals) for day, totals in sorted(days.items()) if totals != Totals()]
    return Sums(sum(models.values(), Totals()), _dearest_first(models), by_day)


def ledger_rows(engine: Engine, grouping: Grouping, sums: Sums | None = None) -> list[Row]:
    """The rows add up to the totals. Tool calls name no model, so by model they are under "unknown"."""
    if grouping in ("day", "model"):
        sums = sums or ledger_sums(engine)
        return sums.by_day if grouping == "day" else sums.by_model
    if grouping == "task":
        rows = [Row(task, totals, name) for task, name, _, totals in _by_task(engine)]
        return sorted(rows, key=lambda row: (-row.totals.picodollars, row.key))
    projects: defaultdict[str, Totals] = defaultdict(Totals)
    for _, _, project, totals in _by_task(engine):
        projects[project] += totals
    return _dearest_first(projects)


def tasks_of_project(engine: Engine, project: str) -> list[int]:
    return [key for (key,) in engine.ledger.sums("task") if _describe(engine, key)[2] == project]


def _by_task(engine: Engine) -> Iterator[tuple[str, str, str, Totals]]:
    for (key,), totals in engine.ledger.sums("task").items():
        yield *_describe(engine, key), totals


def _describe(engine: Engine, key: int) -> tuple[str, str, str]:
    """A task's id, name and project."""
    task = engine.tasks.get(key)
    if task is None or not task.id:
        return UNKNOWN_KEY, UNKNOWN_KEY, UNKNOWN_KEY
    return task.id, task.label, engine.tasks.project_of(task) or UNKNOWN_KEY


def _dearest_first(sums: dict[str, Totals]) -> list[Row]:
    rows = [Row(key, totals) for key, totals in sums.items() if totals != Totals()]
    return sorted(rows, key=lambda row: (-row.totals.picodollars, row.key))
