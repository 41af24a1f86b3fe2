"""`scan`'s advice for the last month: the habits that cost most."""

from rich.segment import Segment

from agenteye.engine import units
from agenteye.engine.diagnosis.advice import DAYS, Advice, Habit
from agenteye.engine.views.figures import percent
from agenteye.tui.text import fit
from agenteye.tui.widgets import Line, Rows

PERIOD = f"In the last {DAYS} days"


class HabitList(Rows):
    def __init__(self) -> None:
        super().__init__("habits")
        self.advice: Advice | None = None
        self._habits: list[Habit] = []
        self.entitle_with("Advice", f"looking over the last {DAYS} days…")

    @property
    def length(self) -> int:
        return len(self._habits)

    @property
    def selected(self) -> Habit | None:
        return self._habits[min(self.cursor, self.length - 1)] if self._habits else None

    def show(self, advice: Advice) -> None:
        self.advice, self._habits = advice, advice.habits()
        saved = sum(habit.saves_usd for habit in self._habits)
        spent = units.dollars(advice.cost_usd, floor=advice.unpriced_calls > 0)
        found = f"about {units.dollars(saved)} of {spent} could have been saved" if saved else "nothing to change"
        self.entitle_with("Advice", f"last {DAYS} days", found)
        self.redraw()

    def row(self, index: int, width: int) -> Line:
        assert self.advice
        habit, palette = self._habits[index], self.palette
        share = habit.saves_usd / self.advice.cost_usd
        figures = f"~{units.dollars(habit.saves_usd)}".rjust(len(units.dollars(self._habits[0].saves_usd)) + 2)
        figures += f" {percent(share):>4}  "
        title = fit(habit.title, max(len(each.title) for each in self._habits) + 2)
        fix = fit(habit.worst_first()[0][1].finding.habit, width - len(figures + title))
        return [Segment(figures, palette.warning), Segment(title, palette.text), Segment(fix, palette.muted)]
