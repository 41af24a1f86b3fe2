"""What the screen needs of one run to draw, diagnose or export it."""

from collections.abc import Callable
from functools import partial

from agenteye.engine.diagnosis.advice import DAYS, Advice
from agenteye.engine.monitor import Monitor
from agenteye.engine.profile.runs import all_runs
from agenteye.engine.profile.tree import MAX_SPANS, Material, Width, build_run, gather
from agenteye.engine.session import Session


def material_of(identity: str | None, limit: int, session: Session) -> Material | None:
    task = session.engine.tasks.named(identity)
    return gather(session.engine, task, limit) if task else None


def diagnosis_of(material: Material, width: Width, session: Session) -> tuple[list[str], dict[str, str]]:
    """Its text, and by span id the pattern that it blames. Blocks on the sources."""
    from agenteye.engine.diagnosis.diagnose import diagnose
    from agenteye.engine.diagnosis.text import diagnosis_lines

    found = diagnose(build_run(material), session.payloads, material.prices, width)
    return diagnosis_lines(found), found.guilty


def recent_advice(monitor: Monitor, wanted: Callable[[], bool]) -> Advice | None:
    """Blocks, so it is for a thread of its own. None as soon as it is no longer wanted."""
    from agenteye.engine.diagnosis.diagnose import diagnose
    from agenteye.engine.diagnosis.digest import digest_of

    engine, advice = monitor.engine, Advice()
    since = engine.clock() - DAYS * 86_400
    for run in monitor.ask(lambda: [task.id for task in all_runs(engine) if task.active_at >= since]).result():
        if not wanted():
            return None
        if material := monitor.ask(partial(material_of, run, MAX_SPANS, monitor.session)).result():
            advice.add(digest_of(diagnose(build_run(material), monitor.session.payloads, material.prices, "cost")))
    return advice
