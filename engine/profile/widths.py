"""Which width a run can honestly be measured in, and how a figure in it is written."""

from agenteye.engine import units
from agenteye.engine.profile.tree import Run, Width
from agenteye.engine.readers import client_of

# No model answers this quickly: such a call's times were stamped when the log was written, not when it ran.
_INSTANT_SECONDS = 0.005
_FEWEST_CALLS = 3


def is_timed(run: Run) -> bool:
    if run.root.seconds <= 0:
        return False
    if client_of(run.task.format).traced:
        return True
    calls = [node for node in run.root.walk() if node.span.kind in ("model", "tool") and not node.estimated]
    models = [node for node in calls if node.span.kind == "model"]
    # A chat makes one call at a time. Resuming it can stamp all its earlier replies with the time of resuming.
    turns = (child for child in run.root.children if child.span.kind == "turn")
    replies = (node for turn in turns for node in turn.children if node.span.kind == "model")
    if sum(node.seconds for node in replies) > 2 * run.root.seconds:
        return False
    return len(calls) < _FEWEST_CALLS or not all(
        2 * sum(node.seconds < _INSTANT_SECONDS for node in group) > len(group) for group in (calls, models or calls)
    )


def usable_width(run: Run, wanted: Width) -> tuple[Width, str | None]:
    """The width to use and, if the wanted one will not do, a sentence that says so."""
    root = run.root
    if wanted == "time" and not is_timed(run):
        if root.tokens:
            return "tokens", "This log has no usable timing, so the width is tokens."
        return wanted, "This log has no usable timing, and no token counts to use instead."
    if wanted == "cost" and not root.cost and root.tokens:
        return "tokens", f"No call of this run has a {'price' if root.unpriced else 'cost'}, so the width is tokens."
    if wanted != "time" and not root.value(wanted) and root.seconds:
        return "time", "This log has no token counts, so the width is time."
    return wanted, None


def caveats(run: Run, width: Width) -> list[str]:
    """What a reader of this run's figures has to know."""
    root = run.root
    notes = ["The run is still going on."] * (not run.over)
    notes += ["The run is too long to load whole; these are its latest spans."] * run.partial
    if width == "cost" and root.unpriced:
        notes.append(f"Left out for want of a price: {units.plural(root.unpriced, 'model call')}.")
    if width == "cost" and root.cost_is_estimate:
        notes.append("Some of the dollars are estimates.")
    if width == "tokens" and root.unmetered:
        notes.append(f"Left out for want of token counts: {units.plural(root.unmetered, 'model call')}.")
    return notes


def amount(value: float | None, width: Width) -> str:
    """Exact enough to check a sum by hand. Time is in seconds."""
    if value is None:
        return units.UNKNOWN
    if width == "time":
        return f"{value * 1000:,.0f} ms" if value < 60 else units.age(value)
    return f"{value:,.0f} tokens" if width == "tokens" else units.dollars(value)


def milliseconds(seconds: float) -> float:
    """To the microsecond, and a whole number where it is one."""
    exact = round(seconds * 1000, 3)
    return int(exact) if exact == int(exact) else exact
