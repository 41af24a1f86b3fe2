"""The dearest habits as plain lines: headings at the margin, details indented, nothing wrapped."""

from collections.abc import Iterator
from datetime import tzinfo

from agenteye.engine import units
from agenteye.engine.diagnosis.advice import Advice, Habit

_BAR_CELLS, _NAME_CHARS = 16, 50


def advice_lines(advice: Advice, period: str, zone: tzinfo | None) -> list[str]:
    """`period` opens the first sentence, as in "In the last 30 days"."""
    spent = units.dollars(advice.cost_usd, floor=advice.unpriced_calls > 0)
    if advice.unpriced_calls and not advice.cost_usd:
        spent = "an unknown amount"
    opening = f"{period}, {units.plural(advice.runs, 'run')} cost {spent}."
    if not (habits := advice.habits()):
        return [f"{opening} No habit was found that is worth changing."]
    saved = sum(habit.saves_usd for habit in habits)
    these = "this habit" if len(habits) == 1 else f"these {len(habits)} habits"
    lines = [
        f"{opening} Changing {these} would have saved about {units.dollars(saved)} ({saved / advice.cost_usd:.0%})."
    ]
    title_cells = max(len(habit.title) for habit in habits)
    for rank, habit in enumerate(habits, 1):
        bar = "█" * max(round(_BAR_CELLS * habit.saves_usd / habits[0].saves_usd), 1)
        share = habit.saves_usd / advice.cost_usd
        figures = f"{units.dollars(habit.saves_usd):>9} {'<1%' if share < 0.005 else f'{share:.0%}':>4}"
        lines += ["", f"{rank}. {habit.title:<{title_cells}} {figures}  {bar}", *_details(habit, zone)]
    return lines


def _details(habit: Habit, zone: tzinfo | None) -> Iterator[str]:
    examples = habit.worst_first()
    worst = examples[0][1]
    name = worst.name if len(worst.name) <= _NAME_CHARS else worst.name[: _NAME_CHARS - 1] + "…"
    about = [(worst.project or "").replace("\\", "/").rpartition("/")[2], units.clock(worst.began, zone, "%b %d")]
    which = "In 1 run" if habit.runs == 1 else f"Worst of {habit.runs:,} runs"
    yield f'   {which}: "{name}" ({", ".join(filter(None, about))}). {worst.finding.reason}'
    for client, example in examples:
        yield f"   Fix{f' in {client}' if len(examples) > 1 else ''}: {example.finding.habit}"
