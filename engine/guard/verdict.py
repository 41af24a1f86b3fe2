"""Whether a hook lets an agent go on."""

from typing import NamedTuple

from agenteye.engine.config import load_config
from agenteye.engine.guard.tail import MAX_RECORDS, last_lines, may_repeat
from agenteye.engine.probing.hooks import Hooks, Json, Stopped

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
    cause, tail, arguments = None, None, given.get("tool_input")
    if what == "tool":
        rule = config.alerts
        lines = last_lines(call.log, max(MAX_RECORDS, rule.loop_cycle * rule.loop_repeats * _RECORDS_A_CALL))
        # Most calls repeat nothing, and need not wait for a reader to be imported.
        if not (budgeted or may_repeat(arguments, lines, rule.loop_repeats)):
            return None
        from agenteye.engine.guard.looping import loop_continued, parsed

        tail = parsed(call.log, lines, hooks.reader(), config)
        if config.guard.loop and (loop := loop_continued(tail, arguments, config)):
            cause = Cause("loop", loop.message, "Send a new prompt to go on.")
    if budgeted and cause is None:
        from agenteye.engine.guard.spending import spent_budget

        if why := spent_budget(call, tail, config):
            place = config_file or "agenteye's config.toml"
            cause = Cause("budget", why, f"To go on, raise [budget] in {place}, or run: agenteye hooks remove")
    if cause is None:
        return None
    from agenteye.engine.readers.hooks import REFUSED_PROMPT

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
