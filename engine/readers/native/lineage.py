"""Finds each span's owner in logs that name only its parent, where a child may come first."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from agenteye.engine.bounded import Recent

# Of open spans, and again of spans that wait for their parent.
MAX_REMEMBERED = 100_000
MAX_ENDED = 20_000

Owner = TypeVar("Owner")


class Lineage(Generic[Owner]):
    """Ended spans are kept apart, so that any number of them cannot push out the open ones above them."""

    def __init__(self) -> None:
        self._open: Recent[str, Owner] = Recent(MAX_REMEMBERED)
        self._ended: Recent[str, Owner] = Recent(MAX_ENDED)
        self._parents: Recent[str, str] = Recent(MAX_REMEMBERED)
        self._orphans: dict[str, dict[str, None]] = {}

    def owner(self, span: str) -> Owner | None:
        """The owner of a span whose ancestors are known."""
        for known in (self._open, self._ended):
            if (owner := known.get(span)) is not None:
                known.move_to_end(span)
                return owner
        return None

    def end(self, span: str) -> None:
        if (owner := self._open.pop(span, None)) is not None:
            self._ended.put(span, owner)

    def await_parent(self, span: str, parent: str) -> None:
        if span in self._parents:
            return
        if len(self._parents) == MAX_REMEMBERED:
            oldest, its_parent = self._parents.popitem(last=False)
            del self._orphans[its_parent][oldest]
            if not self._orphans[its_parent]:
                del self._orphans[its_parent]
        self._parents[span] = parent
        self._orphans.setdefault(parent, {})[span] = None

    def settle(self, span: str, owner: Owner) -> Iterator[str]:
        """Records a span's owner and yields its descendants that were waiting to learn theirs.

        The search does not go below a descendant that already has an owner of its own.
        """
        self._open.put(span, owner)
        pending = [span] if span in self._orphans else []
        while pending:
            for child in self._orphans.pop(pending.pop(), ()):
                del self._parents[child]
                if self.owner(child) is None:
                    self._ended.put(child, owner)
                    pending.append(child)
                yield child
