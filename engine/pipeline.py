"""The engine: all state, and the one synchronous step that changes it. It belongs to one thread at a time."""

import time
from collections import Counter
from collections.abc import Callable

from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.config import Config
from agenteye.engine.ingest.delivery import Delivery
from agenteye.engine.ledger.ledger import ALWAYS, Ledger, Window
from agenteye.engine.ledger.prices import Prices
from agenteye.engine.ledger.reconcile import Reconciler
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.live.status import Status, status_of
from agenteye.engine.model import Batch, Depth, Note, Span, entry_of, key_of
from agenteye.engine.parsing.previews import template_of
from agenteye.engine.readers import client_of
from agenteye.engine.state.database import open_database, spare_the_disk
from agenteye.engine.state.notes import Notes
from agenteye.engine.state.spans import SpanChange, Spans
from agenteye.engine.state.tasks import Task, Tasks
from agenteye.engine.state.unread import UnreadLines

MAX_CAVEATS = 50
# Unfinished tasks whose status is looked at again as time passes.
MAX_TICKING = 2000
_BATCHES_BETWEEN_DISK_CHECKS = 200


class Engine:
    def __init__(
        self,
        config: Config,
        depth: Depth = "spans",
        window: Window = ALWAYS,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.config, self.depth, self.clock = config, depth, clock
        self.prices = Prices(config)
        self.database = open_database(cache_mb=4 if depth == "ledger" else 8)
        self.tasks = Tasks(self.database)
        self.ledger = Ledger(self.database, self.prices, window, self.tasks.outranks)
        self.reconciler = Reconciler(self.database, self.ledger, self.tasks)
        self.spans = Spans(self.database, self.tasks.outranks)
        self.notes = Notes(self.database)
        self.unread = UnreadLines(self.database)
        self.listeners: list[Listener] = []
        # Kept up to date except at depth "ledger", where only the ledger's own sums are.
        self.totals = Totals()
        self.records = self.batches = 0
        self.redactions: Counter[str] = Counter()
        # Reasons why the ledger may be short.
        self.caveats: Recent[str, None] = Recent(MAX_CAVEATS)
        # Hosts ("" is this one) whose history is still being read, so that states and totals are partial.
        self.loading: set[str] = set()
        # Hosts whose link is down, with the time at which it dropped. Their tasks' clocks stand still.
        self.down: dict[str, float] = {}
        # Pipes that have ended. What wrote to them is over, which its lines may not tell.
        self.ended: set[str] = set()
        self._ticking: Recent[str, None] = Recent(MAX_TICKING)
        if depth != "ledger":
            self.ledger.on_difference = self._count

    def favour_throughput(self) -> None:
        """For when nobody is watching: more is done in all, at the price of rare pauses and some memory."""
        self.ledger.favour_throughput()
        self.spans.favour_throughput()

    def ingest(self, delivery: Delivery) -> None:
        batch, origin, now = delivery.batch, delivery.origin, self.clock()
        self._keep_accounts(batch, origin.label)
        tasks = [self.tasks.apply(update, origin, batch.format, now) for update in batch.tasks]
        changes = self.ledger.supersede(batch.superseded) if batch.superseded else []
        changes += self.ledger.record(batch.entries)
        remainders = [self.reconciler.remainder(total) for total in batch.running_totals]
        if remainders:
            changes += self.ledger.record([entry for span in remainders if (entry := entry_of(span))])
        if self.depth != "ledger":
            withdrawn = self._withdraw(batch.superseded) if batch.superseded else []
            spans = self._record_spans(batch.spans + remainders)
            if batch.dispatches or any(update.prompt_key for update in batch.tasks):
                tasks += self.tasks.pair_by_prompt(batch.dispatches, tasks)
            notes = batch.notes + [_failure(span) for old, span in spans if span.failed and not (old and old.failed)]
            news = ChangeSet(origin, batch, spans, self.notes.record(notes) if notes else [], changes, tasks, withdrawn)
            for listener in self.listeners:
                listener.on_changes(news)
            for task in tasks:
                self._follow_status(task, now, origin.live)
        self.tasks.shelf.trim()

    def _follow_status(self, task: Task, now: float, live: bool) -> None:
        if live:
            self._announce(task, now, live)
        unfinished = task.state in ("working", "blocked") and not task.passive
        if task.seen and (unfinished or now - task.active_at < self.config.timing.abandoned_hours * 3600):
            self._ticking.put(task.id, None)
        else:
            self._ticking.pop(task.id, None)

    def tick(self) -> None:
        """Lets time pass: a silent task stalls, a waiting call turns out to need approval."""
        now = self.clock()
        for identity in list(self._ticking):
            task = self.tasks.named(identity)
            if task and (task.host in self.down or (task.host in self.loading and task.said is None)):
                continue
            status = task and self._announce(task, now, live=task.said is not None)
            abandoned = task and now - task.active_at > self.config.timing.abandoned_hours * 3600
            if not status or abandoned or status.state in ("done", "failed"):
                del self._ticking[identity]
        for listener in self.listeners:
            listener.on_tick(now)
        self.tasks.shelf.trim()

    def status(self, task: Task, now: float | None = None) -> Status:
        now = self.down.get(task.host) or now or self.clock()
        ended = (above for above in self.tasks.ancestors(task) if above.exited) if task.parent_id else ()
        orphaned = any((above.state_at or 0) >= (task.last_at or 0) for above in ended)
        return status_of(task, now, self.config, orphaned, task.source in self.ended)

    def context_window(self, task: Task) -> int | None:
        """Known only if the log or the price table says it and the task has not already gone past it."""
        window = task.context_window or self.prices.context_window(task.model)
        size = task.context or 0
        smaller = client_of(task.format).smaller_window
        doubtful = smaller and not task.context_window and size <= smaller < (window or 0)
        return window if window and size <= window and not doubtful else None

    def _announce(self, task: Task, now: float, live: bool) -> Status | None:
        """Tells the listeners a task's status, if its meaning has changed since they were last told."""
        if not task.seen:
            return None
        status = self.status(task, now)
        if status.meaning != task.said:
            self.tasks.edit(task.id).said = status.meaning
            for listener in self.listeners:
                listener.on_status(task, status, live)
        return status

    def _keep_accounts(self, batch: Batch, file: str) -> None:
        self.batches += 1
        self.records += batch.records
        self.ledger.repeats += batch.repeats
        if batch.redactions:
            self.redactions.update(batch.redactions)
        for reason in batch.caveats:
            self.caveats.put(reason, None)
        if batch.unread:
            self.unread.record(file, batch.unread)
        if batch.bills:
            self.reconciler.add_bills(batch.bills)
        if self.batches % _BATCHES_BETWEEN_DISK_CHECKS == 0:
            spare_the_disk(self.database)

    def _count(self, task: int, difference: Totals) -> None:
        self.totals += difference
        self.tasks.credit(task, difference)

    def _withdraw(self, groups: list[str]) -> list[Span]:
        spans = self.spans.withdraw(groups)
        for span in spans:
            if span.end is None:
                self.tasks.edit(span.task).open_calls.pop(span.id, None)
        if failures := [key_of(span.id) for span in spans if span.failed]:
            self.notes.forget(failures)
        return spans

    def _record_spans(self, spans: list[Span]) -> list[SpanChange]:
        if groups := {key_of(span.stand_in) for span in spans if span.stand_in}:
            dead = self.ledger.superseded(groups)
            spans = [span for span in spans if not span.stand_in or key_of(span.stand_in) not in dead]
        changes = self.spans.record(spans) if spans else []
        task = None
        for given, (old, span) in zip(spans, changes, strict=True):
            # A fork's state follows its own file, also through the history that it only copied.
            owner = span.task if given.adrift else given.task
            task = task if task and task.id == owner else self.tasks.edit(owner)
            self.tasks.follow_span(task, span)
            if span.kind == "agent" and task.parent_id:
                self.tasks.edit(task.parent_id).open_subagents += _is_open_agent(span) - _is_open_agent(old)
            if old and old.task != owner and old.end is None:
                self.tasks.edit(old.task).open_calls.pop(span.id, None)
        return [(old, span) for old, span in changes if old is not span]


def _is_open_agent(span: Span | None) -> bool:
    return span is not None and span.kind == "agent" and span.end is None


def _failure(span: Span) -> Note:
    """A refusal is the user's own doing, and a failed turn or step only repeats the failure within it."""
    text = f"{span.name or 'call'}: {span.result or 'failed'}"
    echo = span.status == "denied" or span.kind in ("turn", "step", "agent")
    place = span.places[-1] if span.places else None
    note = Note(key_of(span.id), span.task, span.at, "warning" if echo else "error", text, place, span.id)
    note.template = template_of(text) if span.result or not echo else None
    return note
