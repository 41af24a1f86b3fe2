"""The habits that cost most of late, worked out beside a running monitor."""

from collections.abc import Callable
from functools import partial

from agenteye.engine.diagnosis.advice import DAYS, Advice
from agenteye.engine.diagnosis.digest import Digest
from agenteye.engine.diagnosis.kept import Digests, Undigested
from agenteye.engine.monitor import Monitor
from agenteye.engine.profile.runs import all_runs

# The engine answers at once, unless its monitor has stopped.
_ANSWER_SECONDS = 60


def recent_advice(monitor: Monitor, wanted: Callable[[], bool] = lambda: True) -> Advice | None:
    """It blocks, so call it off the screen's and the engine's threads. None once it is no longer `wanted`."""
    engine, digests, advice = monitor.engine, Digests(monitor.session), Advice()

    def runs() -> list[int]:
        return [task.key for task in all_runs(engine, engine.clock() - DAYS * 86_400)]

    def find(key: int) -> Digest | Undigested | None:
        task = engine.tasks.get(key)
        return digests.find(task) if task else None

    for key in monitor.ask(runs).result(_ANSWER_SECONDS):
        if not wanted():
            return None
        found = monitor.ask(partial(find, key)).result(_ANSWER_SECONDS)
        if isinstance(found, Undigested):
            run, found = found, digests.make(found)
            monitor.ask(partial(digests.keep, run, found))
        if found:
            advice.add(found)
    return advice
