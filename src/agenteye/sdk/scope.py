"""Where the running code stands: within which span, and on whose account with the VM eye."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from types import CodeType
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from agenteye.sdk.spans import Span

P = ParamSpec("P")
T = TypeVar("T")


class Tally:
    """The interpreter's counts for one owner. What happens while it is not `open` is framework tax."""

    __slots__ = ("approximate", "blocks", "body", "c_calls", "calls", "name", "open", "starts", "switches")

    def __init__(self, name: str, body: CodeType | None = None) -> None:
        self.name, self.body = name, body
        self.calls = self.c_calls = self.blocks = self.starts = self.switches = 0
        self.open = self.approximate = False


NOBODY = Tally("nobody")
# Our own threads are no part of the program, so they are not even tax.
UNSEEN = Tally("unseen")


class Scope:
    """Outside every span, unless a subclass says otherwise."""

    __slots__ = ("_outer", "_tally")

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._outer: Scope | None = None

    def _span(self) -> "Span | None":
        return None


class Loan(Scope):
    """A thread is within the span that started it only while that is open: it may be a long-lived worker."""

    __slots__ = ("_lender",)

    def __init__(self, lender: "Span") -> None:
        super().__init__(lender._tally)
        self._lender = lender

    def _span(self) -> "Span | None":
        return self._lender if self._lender._open else None


OUTSIDE = Scope(NOBODY)
# A sink that logs, or uses an instrumented client, must not feed itself.
IN_SINK = Scope(UNSEEN)
IN_CALLBACK = Scope(UNSEEN)
CURRENT: ContextVar[Scope] = ContextVar("agenteye", default=OUTSIDE)


def as_tax(function: Callable[P, T]) -> Callable[P, T]:
    """For work of ours that calls foreign code, which the VM eye would otherwise charge to the task."""

    @wraps(function)
    def untallied(*args: P.args, **kwargs: P.kwargs) -> T:
        token = CURRENT.set(OUTSIDE)
        try:
            return function(*args, **kwargs)
        finally:
            CURRENT.reset(token)

    return untallied
