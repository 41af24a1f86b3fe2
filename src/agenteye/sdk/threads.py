"""Carries the current span into other threads, which Python does not do by itself."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from agenteye.sdk import probes
from agenteye.sdk.scope import CURRENT, OUTSIDE, Loan, Scope, as_tax

P = ParamSpec("P")
T = TypeVar("T")

_following = False
# Class and method name, to the method as it was and ours.
_wrapped: dict[tuple[type, str], tuple[Any, Any]] = {}


def bind(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, made to run within the span that is current now, on whichever thread calls it."""
    return _named_like(function, _within(CURRENT.get()._span() or OUTSIDE, function))


@as_tax
def _named_like(function: Callable[P, T], wrapper: Callable[P, T]) -> Callable[P, T]:
    return wraps(function)(wrapper)


def _within(scope: Scope, function: Callable[P, T]) -> Callable[P, T]:
    def bound(*args: P.args, **kwargs: P.kwargs) -> T:
        probes.see_this_thread()
        token = CURRENT.set(scope)
        try:
            return function(*args, **kwargs)
        finally:
            CURRENT.reset(token)

    return bound


def follow(wanted: bool) -> None:
    """Wraps `Thread.start` and `ThreadPoolExecutor.submit`, or puts them back."""
    global _following
    _following = wanted
    for owner, name, wrap in ((threading.Thread, "start", _starting), (ThreadPoolExecutor, "submit", _submitting)):
        current = getattr(owner, name)
        if wanted and (owner, name) not in _wrapped:
            _wrapped[owner, name] = current, wraps(current)(wrap(current))
            setattr(owner, name, _wrapped[owner, name][1])
        elif not wanted and current is _wrapped.get((owner, name), (None, None))[1]:
            # If another library has wrapped ours since, ours stays, and does nothing.
            setattr(owner, name, _wrapped.pop((owner, name))[0])


def _starting(start: Callable[..., None]) -> Callable[..., None]:
    def start_within_span(thread: Any, *args: Any, **kwargs: Any) -> None:
        if _following and (span := CURRENT.get()._span()) and thread.ident is None:
            run = _within(Loan(span), thread.run)

            def run_once() -> None:
                with suppress(AttributeError):
                    del thread.run  # It would keep the thread alive in a cycle.
                run()

            with suppress(AttributeError, TypeError):
                thread.run = run_once
        start(thread, *args, **kwargs)

    return start_within_span


def _submitting(submit: Callable[..., Any]) -> Callable[..., Any]:
    def submit_within_span(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Another interpreter's work is pickled, which a closure cannot be.
        if _following and (span := CURRENT.get()._span()) and type(pool).__name__ != "InterpreterPoolExecutor":
            # A worker that this call starts belongs to the pool, not to the span.
            return _within(OUTSIDE, submit)(pool, _within(span, function), *args, **kwargs)
        return submit(pool, function, *args, **kwargs)

    return submit_within_span
