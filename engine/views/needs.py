"""Who needs the user, and since when."""

from typing import NamedTuple

from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.live.status import NEEDY
from agenteye.engine.model import Needs, State
from agenteye.engine.pipeline import Engine
from agenteye.engine.views.summaries import seat_of
from agenteye.engine.views.task_rows import MAX_CURRENT, task_table


class Need(NamedTuple):
    id: str
    state: State
    needs: Needs | None
    question: str | None
    # On our clock.
    since: float
    # A client is known to have it open; and in a pane, though maybe not in which.
    is_open: bool
    in_tmux: bool


def needs_of(engine: Engine) -> list[Need]:
    """The longest wait first. One that is held up in its turn goes before the rest, and one just opened after them."""
    ranked: list[tuple[bool, bool, float, Need]] = []
    for row in task_table(engine, "attention", "", False, None, {}).rows:
        task = engine.tasks.named(row.id)
        # A sub-agent's end is its parent's business.
        if task is None or row.state not in (("blocked",) if task.parent_id else NEEDY):
            continue
        status = engine.status(task)
        seat, signal = seat_of(engine, task, status), status.signal
        is_open = bool(seat or (signal and signal.state != "gone"))
        in_tmux = any(each.pane for each in ((seat,) if seat else signal.maybe if signal else ()))
        need = Need(task.id, status.state, status.needs, status.question, status.state_since, is_open, in_tmux)
        ranked.append((task.is_new, status.state != "blocked", need.since, need))
    return [item[-1] for item in sorted(ranked, key=lambda item: item[:-1])]


def alarms_of(engine: Engine, book: AlertBook) -> dict[str | None, str]:
    """By task, the kind of its worst open alert that is one to wake for."""
    loud = (alert for alert in book.latest(MAX_CURRENT, True) if alert.severity >= engine.config.hooks.severity)
    worst_last = sorted(loud, key=lambda alert: alert.severity)
    return {alert.task: str(alert.kind) for alert in worst_last if book.state_of(alert) == "open"}
