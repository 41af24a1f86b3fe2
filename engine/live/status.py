"""A task's state and status line, from every signal there is."""

import re
from typing import NamedTuple

from agenteye.engine import units
from agenteye.engine.config import Config
from agenteye.engine.live.processes import is_running
from agenteye.engine.model import State
from agenteye.engine.readers import client_of
from agenteye.engine.state.tasks import OpenCall, Task

# How long a call must have been open before a sign that it awaits approval is believed, or mentioned.
_LIKELY_SECONDS = 2
_POSSIBLE_SECONDS = 30
# A status file is written a moment after, or before, the transcript.
_PRESENCE_SLACK_SECONDS = 2
_EMPTY_PART = re.compile(r": (?= ·|$)")


class Status(NamedTuple):
    state: State
    line: str
    # The line without its clock: two statuses with one meaning are no change.
    meaning: str
    guess: bool
    # On our clock.
    since: float
    call: OpenCall | None


class _Verdict(NamedTuple):
    state: State
    template: str
    guess: bool = False
    call: OpenCall | None = None
    detail: str = ""


def status_of(task: Task, now: float, config: Config, orphaned: bool = False, cut_off: bool = False) -> Status:
    """`orphaned` means that the process which ran this sub-agent has ended; `cut_off`, the pipe that it wrote to."""
    verdict = _judge(task, now, config, orphaned, cut_off)
    call = verdict.call
    since = call.start - task.clock_skew if call and verdict.state != "stalled" else task.active_at
    tool, args = (call.name, call.summary) if call else ("", "")
    if verdict.state == "blocked":
        args = args or verdict.detail or tool
    fields = {"tool": tool, "args": args, "detail": verdict.detail, "model": task.model or ""}
    template: str = getattr(config.status, verdict.template)
    line, meaning = (
        _EMPTY_PART.sub("", template.format(elapsed=elapsed, **fields)) + (" (guess)" if verdict.guess else "")
        for elapsed in (units.age(now - since), "")
    )
    return Status(verdict.state, line, f"{verdict.state} {meaning}", verdict.guess, since, call)


def _judge(task: Task, now: float, config: Config, orphaned: bool, cut_off: bool) -> _Verdict:
    silence, timing, detail = now - task.active_at, config.timing, task.detail or ""
    state, running = _logged_state(task)
    abandoned = silence > timing.abandoned_hours * 3600 and not running
    if state == "failed":
        return _Verdict("failed", "failed", bool(task.guess), detail=detail)
    if task.passive or state is None:
        ended = orphaned or cut_off
        over = ended or silence > timing.stall_seconds
        return _Verdict("done" if over else "working", "log", not ended, detail=detail or "Active")
    if state == "done":
        return _Verdict("done", "cancelled" if detail == "cancelled" else "done", bool(task.guess))
    if state == "waiting":
        if running is False or (abandoned and task.presence is None):
            return _Verdict("done", "done", guess=running is None)
        return _Verdict("waiting", "waiting", bool(task.guess) and task.presence is None)

    calls = [call for call in task.open_calls.values() if call.start >= task.turn_at]
    verdict = _blocked(task, state, calls, now) or _working(task, calls, now)
    if verdict.state == "blocked" and not (running is False or orphaned or abandoned):
        return verdict
    doing = f"{verdict.call.name} {verdict.call.summary}".strip() if verdict.call else "no reply from the model"
    if running is False or orphaned:
        return _Verdict("stalled", "dead", False, verdict.call, doing)
    if cut_off:  # a guess, since what was piped in may be a copy of a log that goes on
        return _Verdict("stalled", "dead", True, verdict.call, doing)
    if silence > timing.stall_seconds:
        return _Verdict("stalled", "stalled", True, verdict.call, doing)
    return verdict


def _logged_state(task: Task) -> tuple[State | None, bool | None]:
    """The state that the log and the client's status file agree on, and whether its process is running."""
    presence, state = task.presence, task.state
    if presence is None or task.exited:
        return state, None
    current = (presence.at or 0) >= (task.last_at or 0) - _PRESENCE_SLACK_SECONDS
    if presence.state == "gone":
        return state, False if current else None
    running = None if task.host else is_running(presence)
    if presence.state == "blocked" and current:
        return "blocked", running
    newer = (presence.at or 0) >= (task.state_at or 0)
    if presence.state in ("waiting", "working") and newer and state != "failed":
        return "waiting" if presence.state == "waiting" else "working", running
    return state, running


def _blocked(task: Task, state: State, calls: list[OpenCall], now: float) -> _Verdict | None:
    for gate in ("question", "approval"):
        if call := next((call for call in calls if call.gate == gate), None):
            return _Verdict("blocked", gate, call=call)
    tools = [call for call in calls if call.kind == "tool" and call.gate != "running"]
    likely = next((call for call in tools if call.gate == "likely"), None)
    if state == "blocked":
        if task.state == "blocked" and task.detail:
            return _Verdict("blocked", "question", bool(task.guess), detail=task.detail)
        return _Verdict("blocked", "approval", call=likely or (tools[0] if tools else None))
    # A status file would have said so.
    told = task.presence is not None and task.presence.state == "working"
    if likely and not told and now + task.clock_skew - likely.start > _LIKELY_SECONDS:
        return _Verdict("blocked", "approval", True, likely)
    return None


def _working(task: Task, calls: list[OpenCall], now: float) -> _Verdict:
    call = max(reversed(calls), key=lambda call: (call.kind == "tool", call.start), default=None)
    if call is None and task.open_subagents > 0:
        return _Verdict("working", "delegating")
    if call is None:
        template = "working" if task.format in client_of(task.format).opens_model_calls else "thinking"
        return _Verdict("working", template, detail=task.detail or "")
    if task.detail:
        return _Verdict("working", "progress", call=call, detail=task.detail)
    if call.kind == "model":
        return _Verdict("working", "thinking", call=call)
    unsure = call.gate == "possible" and task.presence is None
    late = now + task.clock_skew - call.start > _POSSIBLE_SECONDS
    return _Verdict("working", "may_need_you" if unsure and late else "tool", call=call)
