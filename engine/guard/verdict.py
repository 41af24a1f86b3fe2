"""Whether a hook lets an agent go on."""

import re
from typing import NamedTuple

from agenteye.engine.alerts.streaks import SUCCEEDING, Loop, Streaks, is_waiting
from agenteye.engine.config import Config, load_config
from agenteye.engine.guard.tail import MAX_RECORDS, read_tail
from agenteye.engine.model import Batch, Span
from agenteye.engine.parsing import previews
from agenteye.engine.parsing.collector import SUMMARY_CHARS
from agenteye.engine.probing.hooks import Hooks, Json, Stopped
from agenteye.engine.readers.hooks import REFUSED_PROMPT
from agenteye.engine.redact import Redactor

_SLEEPS = re.compile(r"\bsleep +\d")
_RECORDS_A_CALL = 12


class Cause(NamedTuple):
    kind: str
    why: str
    way_on: str


def answer(client: str, hooks: Hooks, what: str, given: Json, config_file: str | None) -> Json | None:
    """`what` is "prompt" or "tool". None lets it through."""
    config, call = load_config(config_file), hooks.call_of(given)
    budgeted = config.guard.budget and (config.budget.task is not None or config.budget.day is not None)
    if not (budgeted or (what == "tool" and config.guard.loop)):
        return None
    redactor, cause, tail = Redactor(config.redact), None, None
    if what == "tool":
        records = max(MAX_RECORDS, config.alerts.loop_cycle * config.alerts.loop_repeats * _RECORDS_A_CALL)
        tail = read_tail(call.log, hooks.reader(), redactor, records)
        pending = redactor.line(previews.summary_of(given.get("tool_input"), redactor.value), SUMMARY_CHARS)
        if config.guard.loop and (loop := _loop_in(tail, config)) and _goes_on(loop, pending):
            cause = Cause("loop", loop.message, "Send a new prompt to go on.")
    if budgeted and cause is None:
        from agenteye.engine.guard.spending import spent_budget

        if why := spent_budget(call, tail, config):
            place = config_file or "agenteye's config.toml"
            cause = Cause("budget", why, f"To go on, raise [budget] in {place}, or run: agenteye hooks remove")
    if cause is None:
        return None
    reason = f"agenteye's guard stopped this: {cause.why.rstrip('.')}. {cause.way_on}"
    stopped = hooks.end_turn(given, reason) if what == "tool" else Stopped({"decision": "block", "reason": reason})
    did = REFUSED_PROMPT if what == "prompt" else "ended the turn" if stopped.ended_turn else "refused a call"
    _report(client, call.session, cause, did)
    stopped.last_act()
    return stopped.reply


def _report(client: str, session: str, cause: Cause, did: str) -> None:
    from agenteye.engine.guard.spool import leave

    try:
        leave("guard", client, {"session": session, "cause": cause.kind, "did": did, "why": cause.why}, again=True)
    except OSError:
        return  # a full disk is no reason to let a loop run


def _loop_in(tail: Batch, config: Config) -> Loop | None:
    """The one that the latest call of the present turn belongs to."""
    turn_at = max((span.start or 0 for span in tail.spans if span.kind == "turn"), default=0)
    calls: list[Span] = [span for span in tail.spans if span.kind == "tool" and span.end and span.end >= turn_at]
    streaks, loop = Streaks(config.alerts), None
    for span in sorted(calls, key=lambda span: span.end or 0):
        loop = streaks.follow(span)
    return loop


def _goes_on(loop: Loop, pending: str) -> bool:
    """An agent that is about to try something else has found its own way out. One that waits is polling."""
    polls = any(is_waiting(call.name, call.summary) or _SLEEPS.search(call.summary) for call in loop.cycle)
    # In some clients the log has a script, and the hook the command that it runs.
    repeats = any(pending == call.summary or (pending and f'"{pending}"' in call.summary) for call in loop.cycle)
    return loop.severity >= SUCCEEDING and repeats and not polls
