"""What the engine holds after reading a database."""

from agenteye.engine.model import key_of
from tests.support import session_on


def spans_of(path, task="s"):
    with session_on(path) as session:
        spans = session.read_once().engine.spans.latest_of([key_of(task)], 1000)
        return sorted((span for span in spans if span.kind), key=lambda span: span.start)


def task_of(path, identity):
    with session_on(path) as session:
        return session.read_once().engine.tasks.named(identity)
