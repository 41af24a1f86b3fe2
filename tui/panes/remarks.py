"""The two lines at the foot of the main screen: the focused row spelt out, and what can be done with it."""

from agenteye.engine import units
from agenteye.engine.live.eventlog import Event
from agenteye.engine.profile.tree import Node
from agenteye.engine.views.queue import QueueRow
from agenteye.engine.views.task_rows import TaskRow
from agenteye.tui.figures import short_model
from agenteye.tui.panes import columns

# Facts, and actions with a word for each: the most useful first. What is false or empty is left out.
Remarks = tuple[list[object], list[tuple[str, str] | None]]
_MAX_SUMMED_CHILDREN = 2000


def _only(shown: object, action: str, word: str) -> tuple[str, str] | None:
    return (action, word) if shown else None


def _acts(row: TaskRow | None) -> list[tuple[str, str] | None]:
    if row is None:
        return []
    return [
        _only(row.open, "jump", "jump"),
        _only(row.open and row.state in ("working", "blocked", "stalled"), "stop", "stop"),
        _only(row.resumable and not row.open and row.state not in ("working", "blocked"), "resume", "resume"),
    ]


def of_task(row: TaskRow | None, others_need_you: bool, unfolded: bool) -> Remarks:
    always: list[tuple[str, str] | None] = [("ledger", "ledger"), ("filter", "filter"), ("search", "search")]
    always += [("history", "history"), ("sort", "sort"), ("zoom", "zoom"), ("next_pane", "pane")]
    if row is None:
        return [], always
    failures = f", {row.folded_failures} failed" * bool(row.folded_failures)
    facts: list[object] = [
        row.name if row.state == "done" else row.line,
        row.folded and f"{units.plural(row.folded, 'finished sub-agent')}{failures}",
        short_model(row.model),
        row.context is not None and f"context {units.count(row.context)} {columns.percent_text(row)}".strip(),
        columns.claims_text(row),
        columns.vm_text(row),
        row.project,
    ]
    return facts, [
        _only(others_need_you, "next_needy", "next"),
        *_acts(row),
        ("choose", "open"),
        _only(row.prompt or row.reply, "conversation", "read"),
        _only(row.folded or (unfolded and row.stem), "unfold", "fold" if unfolded else "unfold"),
        always[0],
        _only(row.totals.tool_calls, "changes", "files"),
        _only(row.totals.model_calls, "diagnose", "diagnose"),
        *always[1:],
        _only(row.totals.model_calls, "calls", "calls"),
        ("info", "summary"),
        ("money", "tokens/$"),
        ("pause", "pause"),
        ("next_theme", "theme"),
    ]


def of_span(node: Node | None, has_errors: bool) -> Remarks:
    if node is None:
        return [], [("back", "back")]
    own = len(node.children) < _MAX_SUMMED_CHILDREN and f"self {units.duration(node.self_value('time'))}"
    return [node.name, node.span.result, node.span.summary, own], [
        ("choose", "in" if node.children else "details"),
        ("back", "out"),
        ("conversation", "read"),
        ("flame_width", "width"),
        _only(has_errors, "next_error", "error"),
        ("zoom", "zoom"),
        _only(node.calls, "calls", "calls"),
        ("diagnose", "diagnose"),
        ("copy", "copy"),
        ("export", "export"),
        ("filter", "find"),
        _only(node.children, "info", "details"),
    ]


def of_alert(alert: QueueRow | None, task: TaskRow | None) -> Remarks:
    always: list[tuple[str, str] | None] = [("next_pane", "pane"), ("zoom", "zoom"), ("filter", "filter")]
    if alert is None:
        return [], [*always, ("history", "history")]
    return [alert.message, alert.key and f"severity {alert.severity:.2f}", alert.key and alert.state], [
        *_acts(task),
        ("choose", "go to span" if alert.span else "open"),
        _only(alert.key, "info", "lines"),
        _only(alert.key, "acknowledge", "acknowledge"),
        _only(alert.key, "mute", "mute"),
        _only(alert.task, "conversation", "read"),
        ("calls", "calls"),
        *always,
    ]


def of_event(event: Event | None) -> Remarks:
    return [event and event.text], [
        _only(event, "choose", "open"),
        ("pause", "pause"),
        ("next_error", "error"),
        ("filter", "filter"),
        ("last", "follow"),
        ("zoom", "zoom"),
        ("next_pane", "pane"),
        ("sample_less", "thin out"),
        ("patterns", "patterns"),
        ("unread", "unread"),
    ]
