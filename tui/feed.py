"""Brings snapshots and span trees from the engine to the screen: at once when quiet, a few a second under load."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from agenteye.engine.monitor import Monitor
from agenteye.engine.profile.tree import MAX_SPANS, Material, build_run
from agenteye.engine.session import Session
from agenteye.engine.views.outline import Outline
from agenteye.engine.views.runs import material_of
from agenteye.engine.views.snapshot import Projector, Query, Snapshot

if TYPE_CHECKING:
    from agenteye.engine.views.changed import Changed

T = TypeVar("T")

_BUSY_SECONDS, _LOADING_SECONDS = 0.3, 0.5
# How often the open spans of a run that the user only glances at are drawn longer.
_GLANCE_SECONDS = 0.9
# Even with nothing new, rates decay and finished tasks age out of the table.
_IDLE_SECONDS = 10
# Repeated work waits this many times as long as it took, so that a huge table or run cannot take the core.
_SNAPSHOT_THRIFT, _OUTLINE_THRIFT = 10, {True: 15, False: 80}
# A task that the cursor only passes over is not looked into; one that it rests on, at most this often.
_RESTING_SECONDS, _CHANGES_SECONDS = 0.15, 2
# The spans of a run that the user only glances at.
PREVIEW_SPANS = 400


async def ask(monitor: Monitor, question: Callable[[], T]) -> T:
    return await asyncio.wrap_future(monitor.ask(question))


async def viewed(monitor: Monitor, view: Callable[[Session], T]) -> T:
    return await ask(monitor, partial(view, monitor.session))


async def in_background(work: Callable[[], T]) -> T:
    """On a thread that does not hold up quitting, as the event loop's own would while a slow host answers."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class SnapshotFeed:
    """One request is in flight at a time, so the rate of events never drives the screen."""

    def __init__(self, monitor: Monitor, projector: Projector, show: Callable[[Snapshot], None]) -> None:
        self.query = Query()
        self._monitor, self._projector, self._show = monitor, projector, show
        self._wanted, self._urgent = asyncio.Event(), asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._last: Snapshot | None = None
        self._shown_at = 0.0
        self._signalled = False
        monitor.on_change, monitor.pace = self._on_change, _BUSY_SECONDS

    def _on_change(self) -> None:
        """On the engine's thread."""
        last, age = self._last, time.monotonic() - self._shown_at
        moved = last is None or last.health != self._monitor.health or (self._monitor.ended.is_set() and age > 0.9)
        due = age > (0.9 if last and last.ticking else _IDLE_SECONDS)
        if (
            (self._projector.changed or moved or due or self._monitor.crash)
            and not self._signalled
            and not self._loop.is_closed()
        ):
            self._signalled = True
            self._loop.call_soon_threadsafe(self._wanted.set)

    def refresh(self) -> None:
        """For the user's own actions, which never wait their turn."""
        self._wanted.set()
        self._urgent.set()

    async def fetch(self) -> None:
        query = self.query
        self._last = await ask(self._monitor, lambda: self._projector.snapshot(query))
        self._shown_at = time.monotonic()
        if query == self.query or not self._urgent.is_set():
            self._show(self._last)

    async def run(self) -> None:
        recent: deque[float] = deque([0.0] * 4, maxlen=4)
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            self._urgent.clear()
            self._signalled = False
            if self._monitor.crash:
                return
            began = time.monotonic()
            await self.fetch()
            busy = began - recent[0] < 5 * _BUSY_SECONDS
            recent.append(began)
            spent = self._projector.cost_seconds
            # A single source keeps the pace by itself, and a second clock would only add delay.
            interval = _BUSY_SECONDS * busy * (1 if len(self._monitor.health) > 1 else 0.5)
            if self._last and self._last.progress is not None and self._last.table.rows:
                interval = _LOADING_SECONDS
            pause = max(began + interval - time.monotonic(), spent * _SNAPSHOT_THRIFT if spent > 0.015 else 0)
            await _sleep_unless(self._urgent, pause)


class OutlineFeed:
    """The tree of the selected task. It is built on a thread of its own, so neither keys nor the engine wait."""

    def __init__(self, monitor: Monitor, show: Callable[[Outline | None], None]) -> None:
        self._monitor, self._show = monitor, show
        self._wanted, self._urgent = asyncio.Event(), asyncio.Event()
        self._asked: tuple[str | None, bool] = (None, False)
        self._stamp: object = None
        self._outline: Outline | None = None
        self._ready = asyncio.Event()

    def want(self, task: str | None, whole: bool, stamp: object) -> None:
        """`stamp` changes when the task has news. A run with open spans is rebuilt anyway, as they grow."""
        outline = self._outline
        other = task != self._asked[0] or (whole and not self._asked[1] and (outline is None or outline.run.partial))
        if other:
            self._ready.clear()
            self._urgent.set()
        if other or stamp != self._stamp or (outline and not outline.run.over):
            self._wanted.set()
        self._asked, self._stamp = (task, whole), stamp

    async def ready(self, seconds: float) -> None:
        """Waits, at most so long, for the tree that was last asked for."""
        await _sleep_unless(self._ready, seconds)

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            self._urgent.clear()
            identity, whole = self._asked
            material = await viewed(
                self._monitor, partial(material_of, identity, MAX_SPANS if whole else PREVIEW_SPANS)
            )
            outline, spent = await in_background(partial(_build, material)) if material else (None, 0.0)
            if identity == self._asked[0]:
                self._outline = outline
                self._show(outline)
                if not self._urgent.is_set():
                    self._ready.set()
            growing = outline and not outline.run.over and not whole
            shortest = _GLANCE_SECONDS if growing else _BUSY_SECONDS
            await _sleep_unless(self._urgent, max(spent * _OUTLINE_THRIFT[whole], shortest))


class ChangesFeed:
    """The files that the selected task has changed."""

    def __init__(self, monitor: Monitor, show: Callable[["Changed"], None]) -> None:
        self._monitor, self._show = monitor, show
        self._wanted, self._other = asyncio.Event(), asyncio.Event()
        self._asked: tuple[str, object] = ("", None)

    def want(self, task: str, stamp: object) -> None:
        if task != self._asked[0]:
            self._other.set()
        if (task, stamp) != self._asked:
            self._asked = (task, stamp)
            self._wanted.set()

    async def run(self) -> None:
        await self._wanted.wait()
        from agenteye.engine.views.changed import changed_by, edits_of

        shown = None
        while await self._wanted.wait():
            self._other.clear()
            await asyncio.sleep(_RESTING_SECONDS)
            if self._other.is_set():
                continue
            self._wanted.clear()
            began, edits = time.monotonic(), await viewed(self._monitor, partial(edits_of, self._asked[0]))
            if edits != shown:
                self._show(await in_background(partial(changed_by, shown := edits, self._monitor.session)))
            await _sleep_unless(self._other, max((time.monotonic() - began) * _OUTLINE_THRIFT[False], _CHANGES_SECONDS))


def _build(material: Material) -> tuple[Outline, float]:
    began = time.thread_time()
    return Outline(build_run(material)), time.thread_time() - began


async def _sleep_unless(event: asyncio.Event, seconds: float) -> None:
    if seconds > 0:
        try:
            async with asyncio.timeout(seconds):
                await event.wait()
        except TimeoutError:
            return
