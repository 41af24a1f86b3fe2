"""Brings a conversation to the screen, and again whenever its agent has news."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from agenteye.engine.monitor import Monitor
from agenteye.engine.views.conversation import markup
from agenteye.engine.views.conversation.messages import Conversation
from agenteye.engine.views.conversation.reading import Reading
from agenteye.tui.feed import ask, in_background

_POLL_SECONDS = 0.3
# Reading again waits this many times as long as it took, so that a huge conversation cannot take the core.
_THRIFT = 5
_LANGUAGES_WARMED = 12


class _Stamp(NamedTuple):
    task: str
    news: tuple[object, ...]


class ConversationFeed:
    def __init__(
        self, monitor: Monitor, task: str, whole_run: bool, show: Callable[[Conversation], None], sketch: bool = False
    ) -> None:
        """With `whole_run` a sub-agent stands for the topmost task above it. With `sketch`, slow text comes later."""
        self.ready = asyncio.Event()
        self._monitor, self._task, self._whole_run, self._show, self._sketch = monitor, task, whole_run, show, sketch

    async def run(self) -> None:
        monitor, library, shown = self._monitor, self._monitor.session.library, None
        while True:
            began, stamp = time.monotonic(), await ask(monitor, self._stamp)
            if stamp and stamp != shown and (reading := await ask(monitor, self._begin)):
                if self._sketch and not shown and (sketch := await in_background(partial(reading.sketch, library))):
                    self._show(sketch)
                    self.ready.set()
                await in_background(partial(reading.fetch_text, library))
                await ask(monitor, reading.find_inherited)
                conversation = await in_background(reading.conversation)
                self._show(conversation)
                self.ready.set()
                if shown is None:
                    await in_background(partial(_warm_lexers, conversation))
                    began = time.monotonic()
                shown = stamp
            await asyncio.sleep(max((time.monotonic() - began) * _THRIFT, _POLL_SECONDS))

    def _stamp(self) -> _Stamp | None:
        engine = self._monitor.engine
        if (task := engine.tasks.named(self._task)) is None:
            return None
        task = engine.tasks.root_of(task) if self._whole_run else task
        news = (task.active_at, task.last_at, task.family_last_at, task.label, task.totals.all_keys())
        return _Stamp(task.id, (*news, engine.status(task).state, bool(engine.loading), bool(engine.down)))

    def _begin(self) -> Reading | None:
        engine, stamp = self._monitor.engine, self._stamp()
        task = engine.tasks.named(stamp and stamp.task)
        return Reading(engine, task) if task else None


def _warm_lexers(conversation: Conversation) -> None:
    replies = (message.text for _, message in conversation.walk() if message.kind == "reply" and "```" in message.text)
    languages = dict.fromkeys(language for text in replies for language, _ in markup.stretches(text) if language)
    for language in list(languages)[-_LANGUAGES_WARMED:]:
        markup.lexer_for(language)
