"""Notices that a client's format has changed under its reader, so that such a log never passes for a free one."""

import re
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, field

from agenteye.engine.model import Batch, Entry, TaskUpdate, key_of
from agenteye.engine.parsing.client import Client
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.readers import client_of
from agenteye.engine.sources.names import writer_of

NO_CALLS = "a model has answered, but no call could be read"
NO_USAGE = "its latest model calls lack their token counts"
# One call may lack its usage because it was cut short. So many in a row do not.
_STREAK = 3
_MAX_SEARCHED_RECORDS = 2000
# A count of output tokens, as a field of the record and not within a quoted text.
_OUTPUT_COUNT = re.compile(
    rb'[{,]\s*"(?![mM]ax)(?:\w*(?:[oO]utput|[cC]ompletion|[cC]andidates)_?[tT]oken(?:s|_?[cC]ount)|output)":\s*[1-9]'
)


class DriftWatch(Struct, array_like=True):
    """Sees each batch of one log. It costs a sound log a look at the last call of each."""

    called: bool = False
    metered: bool = False
    # A prompt may come wholly from the cache, but not every prompt of a log.
    had_input: bool = False
    # The keys of the latest calls, as long as they lack usage.
    streak: list[int] = field(default_factory=list)
    # Until there is a call: the log's first task and latest time, and what has been looked at for signs of one.
    task: int = 0
    at: float = 0.0
    searched: int = 0
    # Names the call that stands in for those that could not be read.
    stand_in: int = 0

    @property
    def verdict(self) -> str | None:
        if self.stand_in and not self.called:
            return NO_CALLS
        return NO_USAGE if len(self.streak) >= (_STREAK if self.metered else 1) else None

    def check(self, batch: Batch, path: str, records: Iterable[bytes], out: Collector, answered: bool = False) -> None:
        """Amends the batch. `answered` is a sign of a call besides those that the records may hold."""
        known = batch.format not in (None, "plain")
        client = client_of(batch.format) if known else writer_of(path)
        if out.wants_text or client is None or (known and batch.format not in client.chats):
            return
        if client.logs_tokens:
            self._check_usage(batch)
        if self.called:
            return
        self.called = any(entry.calls or entry.metered for entry in batch.entries)
        if self.called and self.stand_in:
            batch.superseded.append(f"unread calls|{self.stand_in}")
        elif not (self.called or self.stand_in) and (self._shows_a_call(batch, client, records) or answered):
            self._stand_in(batch, client, path, out)

    def _check_usage(self, batch: Batch) -> None:
        for entry in () if self.metered else batch.entries:
            if entry.input or entry.cache_read or entry.cache_write or entry.output:
                self.metered = True
                break
            entry.metered = 0  # counts under other names read as zeros
        self.had_input = self.had_input or any(entry.input for entry in batch.entries)
        lacking: list[int] = []
        for entry in reversed(batch.entries):
            if self.had_input and entry.output and (entry.input or entry.cache_read or entry.cache_write):
                self.streak = []
                break
            if entry.calls and entry.closed and len(lacking) < _STREAK:
                lacking.append(entry.key)
        self.streak = list(dict.fromkeys(self.streak + lacking))[-_STREAK:]

    def _shows_a_call(self, batch: Batch, client: Client, records: Iterable[bytes]) -> bool:
        for task in batch.tasks:
            if task.forked or task.parent:  # it may begin with another's history
                self.searched = _MAX_SEARCHED_RECORDS
            if task.last_at is not None:
                self.task, self.at = self.task or key_of(task.id), max(self.at, task.last_at)
        some = list(islice(records, _MAX_SEARCHED_RECORDS - self.searched))
        self.searched += len(some)
        signs = (_OUTPUT_COUNT, *map(re.compile, client.reply_signs))
        return any(sign.search(record) for sign in signs for record in some)

    def _stand_in(self, batch: Batch, client: Client, path: str, out: Collector) -> None:
        """At least one call was made. With no usage, it makes every sum that it is in unknown or a floor."""
        if not self.task:
            task = TaskUpdate(out.safe_id(path), name=out.safe_id(path.rpartition("/")[2]), client=client.name)
            task.passive, self.task, self.at = True, key_of(task.id), out.file_time
            task.saw(self.at)
            batch.tasks.append(task)
        self.stand_in = self.task
        group = key_of(f"unread calls|{self.stand_in}")
        batch.entries.append(Entry(group, self.task, self.at, closed=1, calls=1, stand_in=group))
