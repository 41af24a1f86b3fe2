"""Where the panes of the main screen stand. Each list takes the room that it needs, and the flame tree the rest."""

from typing import NamedTuple

from textual.geometry import Region

# From this size of the terminal on, panes have whole frames; below it, only a line above them.
FRAMED_COLUMNS, FRAMED_ROWS = 110, 32
_PROMISED_TASKS = 10
_DETAILS_FROM_COLUMNS = 72
# The event log shows unasked once it and the flame tree have this many rows between them.
_LOG_FROM_ROWS = 14


class Needs(NamedTuple):
    """In rows, without frames and headings."""

    tasks: int
    alerts: int


def arrange(width: int, height: int, framed: bool, needs: Needs, focus: str, zoomed: bool) -> dict[str, Region]:
    """By each pane's id. A pane that has no room is left out."""
    if zoomed:
        return {focus: Region(0, 0, width, height)}
    frame = 1 + framed
    least_flame = max(height * 3 // 10, 4)
    spare = height - needs.tasks - 1 - least_flame - 2 * frame
    most_alerts = height // 2 if focus == "alerts" else max(min(spare, height // 5), height // 8, 2)
    alerts = min(needs.alerts, most_alerts) + frame if needs.alerts else 1
    most_tasks = max(height - alerts - least_flame, _PROMISED_TASKS + 1 + frame)
    if focus in ("flame", "log"):
        most_tasks = max(height // 4, 4 + frame)
    tasks = max(min(needs.tasks + 1 + frame, most_tasks, height - alerts - frame - 1), min(height, 2 + frame))
    rest = max(height - tasks - alerts, 0)
    if focus == "log":
        log = rest if rest < _LOG_FROM_ROWS else rest * 2 // 3
    else:
        log = 0 if rest < _LOG_FROM_ROWS * (1 + (focus == "flame")) else rest // 3
    beside = width >= (FRAMED_COLUMNS if focus == "flame" else _DETAILS_FROM_COLUMNS)
    details, middle = width * 2 // 5 * beside, rest - log
    regions = {
        "tasks": Region(0, 0, width, tasks),
        "flame": Region(0, tasks, width - details, middle),
        "details": Region(width - details, tasks, details, middle),
        "alerts": Region(0, tasks + middle, width, min(alerts, height - tasks)),
        "log": Region(0, tasks + middle + alerts, width, log),
    }
    placed = {name: region for name, region in regions.items() if region.area > 0}
    return placed if focus in placed else {focus: Region(0, 0, width, height)}
