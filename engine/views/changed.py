"""The files that a task and its sub-agents have changed, without reading the rest of their conversation."""

from typing import NamedTuple

from agenteye.engine.model import Passage, Span, key_of
from agenteye.engine.session import Session
from agenteye.engine.views.conversation.edits import changes_of, shortened, took_effect

MAX_EDITS = 2000


class ChangedFile(NamedTuple):
    path: str
    # None where the log names the file but holds no diff.
    added: int | None
    removed: int


class Changed(NamedTuple):
    task: str
    # The latest first.
    files: list[ChangedFile]


class Edits(NamedTuple):
    task: str
    folder: str | None
    # The latest first.
    spans: list[Span]


def edits_of(identity: str, session: Session) -> Edits:
    engine = session.engine
    task = engine.tasks.named(identity)
    spans = engine.spans.edits_of(engine.tasks.family(key_of(identity)), MAX_EDITS)
    return Edits(identity, (task.folder or engine.tasks.project_of(task)) if task else None, spans)


def changed_by(edits: Edits, session: Session) -> Changed:
    """Blocks on the sources."""
    passages: dict[int, dict[object, Passage]] = {key_of(span.id): {} for span in edits.spans}
    if passages:
        library = session.library
        library.fetch(list({key_of(span.task) for span in edits.spans}))
        for _, each, _ in library.texts.of_spans(list(passages), library.logs):
            passages[each.span][each.role, each.path, each.text] = each
    files: dict[str, ChangedFile] = {}
    for span in edits.spans:
        own = list(passages[key_of(span.id)].values())
        if took_effect(span, own):
            counted: list[tuple[str, int | None, int]]
            counted = [(change.path, *change.counts) for change in changes_of(span, own, edits.folder)]
            for whole, added, removed in counted or [(path, None, 0) for path in span.writes or ()]:
                before = files.get(path := shortened(whole, edits.folder), ChangedFile(path, 0, 0))
                known = None if added is None or before.added is None else before.added + added
                files[path] = ChangedFile(path, known, before.removed + removed)
    return Changed(edits.task, list(files.values()))
