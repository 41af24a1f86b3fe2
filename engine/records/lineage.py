"""Finds each span's task in logs that name only its parent, where a child may come first."""

from collections.abc import Iterator

from agenteye.engine.bounded import Recent

MAX_REMEMBERED = 20_000


class Lineage:
    """Remembers the spans that were seen or used as a parent last."""

    def __init__(self) -> None:
        self._owners: Recent[str, str] = Recent(MAX_REMEMBERED)
        self._orphans: Recent[str, Recent[str, None]] = Recent(MAX_REMEMBERED)

    def owner(self, span: str) -> str | None:
        """The task of a span whose ancestors are known."""
        owner = self._owners.get(span)
        if owner is not None:
            self._owners.move_to_end(span)
        return owner

    def await_parent(self, span: str, parent: str) -> None:
        waiting = self._orphans.get(parent) or Recent(MAX_REMEMBERED)
        self._orphans.put(parent, waiting).put(span, None)

    def settle(self, span: str, task: str) -> Iterator[str]:
        """Records a span's task and yields its descendants that were waiting to learn theirs.

        The search does not go below a descendant that already has a task of its own.
        """
        self._owners.put(span, task)
        pending = [span] if span in self._orphans else []
        while pending:
            for child in self._orphans.pop(pending.pop(), None) or ():
                if child not in self._owners:
                    self._owners.put(child, task)
                    pending.append(child)
                yield child
