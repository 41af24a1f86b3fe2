"""What the screens of a conversation ask of the engine."""

from typing import NamedTuple

from agenteye.engine.history.text_index import Term
from agenteye.engine.live.resume import Resumption, resumption_of
from agenteye.engine.session import Session
from agenteye.engine.views.conversation.hits import Found, find
from agenteye.engine.views.conversation.messages import Conversation
from agenteye.engine.views.conversation.reading import Reading, sketch_of
from agenteye.engine.views.lookup import task_named


class Stamp(NamedTuple):
    task: str
    # Differs once the conversation has to be read again.
    news: tuple[object, ...]


def stamp_of(identity: str, whole_run: bool, session: Session) -> Stamp | None:
    """With `whole_run` a sub-agent stands for the topmost task above it."""
    engine = session.engine
    if (task := engine.tasks.named(identity)) is None:
        return None
    task = engine.tasks.root_of(task) if whole_run else task
    news = (task.active_at, task.last_at, task.family_last_at, task.label, task.totals.all_keys())
    return Stamp(task.id, (*news, engine.status(task).state, bool(engine.loading), bool(engine.down)))


def reading_of(identity: str, session: Session) -> Reading | None:
    task = session.engine.tasks.named(identity)
    return Reading(session.engine, task) if task else None


def sketch_for(identity: str, session: Session) -> Conversation | None:
    task = session.engine.tasks.named(identity)
    return sketch_of(session.engine, session.library, task) if task else None


def resumption_for(identity: str, session: Session) -> Resumption:
    return resumption_of(session.engine, task_named(session.engine, identity))


def hits_for(terms: list[Term], limit: int, session: Session) -> Found:
    return find(session.engine, session.library, terms, limit)
