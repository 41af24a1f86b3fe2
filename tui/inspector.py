"""Opens the pages that look into one thing: a span, a line, an alert, a task, a sum of dollars."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from agenteye.engine import units
from agenteye.engine.errors import AgenteyeError, reason_of
from agenteye.engine.history.notes import Pattern
from agenteye.engine.ledger.ledger import ALWAYS, Window, usd_of
from agenteye.engine.model import Entry, Note, Place, Span, Unread, key_of
from agenteye.engine.profile.tree import Node, Run, Width, build_run, gather
from agenteye.engine.views import pages
from agenteye.engine.views.checkup import checkup, redaction_page
from agenteye.engine.views.ledger_keys import GROUPINGS, Grouping
from agenteye.engine.views.ledger_rows import Row, dearest_calls, ledger_rows
from agenteye.tui.feed import ask, in_background
from agenteye.tui.screens.pages import Item, Opener, Page, TableRows, TextRows

if TYPE_CHECKING:
    from agenteye.tui.app import MonitorApp

T = TypeVar("T")
# The rows of any one list.
MAX_ITEMS = 2000
MAX_PATTERNS = 300
_EXPORTS = {
    "svg": "svg",
    "png": "png",
    "speedscope": "speedscope.json",
    "d3": "d3.json",
    "collapsed": "folded",
    "text": "txt",
}


class Inspector:
    def __init__(self, app: "MonitorApp") -> None:
        self._app, self._session, self._engine = app, app.monitor.session, app.monitor.engine

    async def _ask(self, question: Callable[[], T]) -> T:
        return await ask(self._app.monitor, question)

    def text(self, title: str, lines: list[str]) -> Page:
        self._app.push_screen(page := Page(title, TextRows(lines)))
        return page

    def _table(
        self, title: str, headings: list[str], items: list[Item], empty: str = "None.", preface: list[str] | None = None
    ) -> None:
        self._app.push_screen(Page(title, TableRows(headings, items, preface or [], empty)))

    def _fill(self, page: Page, slow: Callable[[], list[str]]) -> None:
        """What has to be read from a source comes in behind the page, which is open at once."""

        async def fill() -> None:
            page.replace_text(await in_background(slow))

        self._app.run_worker(fill())

    def _span_text(self, span: Span, node: Node | None, whole: bool) -> list[str]:
        payload = self._session.payloads.of([span])[span.id] if whole else None
        return pages.span_page(span, node, payload, self._engine.prices, self._app.zone, self._session.redactor)

    async def span(self, span: Span, node: Node | None = None) -> None:
        self._fill(
            self.text("Span", self._span_text(span, node, whole=False)), partial(self._span_text, span, node, True)
        )

    async def copy_span(self, node: Node) -> None:
        self._app.copy_to_clipboard("\n".join(await in_background(partial(self._span_text, node.span, node, True))))

    async def span_or_note(self, span: str | None, note: int | None) -> None:
        """A failed call's line leads to the call; any other line to itself."""
        notes = await self._ask(lambda: self._engine.notes.get_many([note] if note else []))
        if notes and not notes[0].is_failure_of_span:
            await self.note(notes[0])
        elif found := await self._ask(lambda: self._engine.spans.get(span or "")):
            await self.span(found)

    async def note(self, note: Note) -> None:
        when = note.at and units.clock(note.at, self._app.zone, "%Y-%m-%d %H:%M:%S")
        self._line(
            [("time", when), ("level", note.level), ("source", note.source), ("task", note.task)], note.text, note.place
        )

    async def _unread_line(self, file: str, line: Unread) -> None:
        self._line([("file", file), ("byte", f"{line.place[1]:,}"), ("why", line.reason)], line.text, line.place)

    def _line(self, about: list[tuple[str, object]], text: str, place: Place | None) -> None:
        redactor = self._session.redactor
        page = self.text("Line", pages.line_page(about, text, None, redactor))
        if place:
            head = (place[0], place[1], min(place[2], 2 * pages.MAX_DUMPED_BYTES))
            self._fill(page, lambda: pages.line_page(about, text, self._session.payloads.raw(head), redactor))

    async def task(self, identity: str) -> None:
        def card() -> list[str]:
            task = self._engine.tasks.named(identity)
            return pages.task_page(self._engine, self._session.watchdog.book, task) if task else []

        self.text("Task", await self._ask(card))

    async def task_lines(self, identity: str) -> None:
        self._notes("Lines", await self._ask(lambda: self._engine.notes.of_tasks([key_of(identity)], MAX_ITEMS)))

    def _notes(self, title: str, notes: list[Note]) -> None:
        items = [
            Item(
                (self._time(note.at), note.level, note.text.partition("\n")[0]),
                partial(self.span_or_note, note.span, note.key),
            )
            for note in reversed(notes)
        ]
        self._table(f"{title}, newest first", ["TIME", "LEVEL", "*LINE"], items)

    def _time(self, at: float | None) -> str:
        return units.clock(at or None, self._app.zone, "%m-%d %H:%M:%S")

    async def alert(self, key: int) -> None:
        book = self._session.watchdog.book

        def expand() -> tuple[str, list[str], list[Item]]:
            alert = book.get(key)
            assert alert
            items = [
                Item((self._time(item.at), item.text), partial(self.span_or_note, item.span, item.note))
                for item in alert.evidence
            ]
            return alert.kind, pages.alert_page(self._engine, book, alert), items

        kind, preface, items = await self._ask(expand)
        self._table(f"Alert: {kind}", ["TIME", "*EVIDENCE"], items, preface=preface)

    async def patterns(self) -> None:
        async def lines_like(pattern: Pattern) -> None:
            self._notes(pattern.template, await self._ask(lambda: self._engine.notes.like(pattern, MAX_ITEMS)))

        found = await self._ask(lambda: self._engine.notes.patterns(MAX_PATTERNS))
        items = [
            Item((f"×{each.occurrences:,}", each.level, each.template), partial(lines_like, each)) for each in found
        ]
        self._table(
            "Patterns: fatal ones, then by count", [">COUNT", "LEVEL", "*PATTERN"], items, "No log lines or errors yet."
        )

    async def unread(self) -> None:
        lines = await self._ask(lambda: self._engine.accounts.latest_unread())
        items = [
            Item((file.rpartition("/")[2], line.reason, line.text), partial(self._unread_line, file, line))
            for file, line in reversed(lines)
        ]
        self._table(
            f"Unread lines: {self._engine.accounts.unread_count:,}",
            ["*FILE", "*WHY", "*LINE"],
            items,
            "Every line was read.",
        )

    async def sources(self) -> None:
        outages = [
            health.trouble for health in self._app.monitor.health if health.trouble and health.state != "loading"
        ]
        rest = await self._ask(lambda: checkup(self._session, self._app.settings.config_file))
        self.text(
            "Sources", pages.section("Out of reach", outages) + pages.section("Outputs", self._app.troubles()) + rest
        )

    async def redaction(self) -> None:
        self.text("Redaction", await self._ask(lambda: redaction_page(self._session)))

    async def ledger(self, grouping: Grouping = "day", replacing: bool = False) -> None:
        rows = await self._ask(lambda: ledger_rows(self._engine, grouping))
        items = []
        for row in (rows[::-1] if grouping == "day" else rows)[:MAX_ITEMS]:
            totals = row.totals
            tokens = (totals.input, totals.cache_read, totals.cache_write, totals.output)
            counts = (units.count(None if totals.tokens is None else number) for number in tokens)
            cost = units.dollars(totals.cost_usd, totals.unpriced_calls > 0)
            if totals.model_calls or totals.metered:
                items.append(
                    Item(
                        (row.name or row.key, f"{totals.model_calls:,}", *counts, cost),
                        partial(self._calls_of, grouping, row),
                    )
                )
        headings = [f"*{grouping.upper()}", ">CALLS", ">INPUT", ">CACHE READ", ">WRITE", ">OUTPUT", ">COST"]
        following = GROUPINGS[(GROUPINGS.index(grouping) + 1) % len(GROUPINGS)]
        page = Page(
            f"Ledger by {grouping}",
            TableRows(headings, items, [], "No model calls yet."),
            partial(self.ledger, following, True),
        )
        (self._app.switch_screen if replacing else self._app.push_screen)(page)

    async def _calls_of(self, grouping: Grouping, row: Row) -> None:
        await self._calls(row.name or row.key, lambda: dearest_calls(self._engine, {grouping: row.key}, MAX_ITEMS))

    async def calls_of_task(self, identity: str, name: str) -> None:
        engine = self._engine
        await self._calls(
            name, lambda: engine.ledger.dearest(MAX_ITEMS, engine.tasks.family(key_of(identity)), ALWAYS, None)
        )

    async def calls_below(self, node: Node) -> None:
        dearest = sorted(
            (each for each in node.walk() if each.span.kind == "model" or each.span.usage), key=lambda each: -each.cost
        )
        keys = [key_of(each.span.id) for each in dearest[:MAX_ITEMS]]
        await self._calls(node.name, lambda: sorted(self._engine.spans.entries(keys), key=lambda entry: -entry.cost))

    async def calls_during(self, key: int) -> None:
        def find() -> list[Entry]:
            alert = self._session.watchdog.book.get(key)
            assert alert
            if alert.kind == "budget":
                return self._engine.ledger.dearest(
                    MAX_ITEMS, self._engine.tasks.family(key_of(alert.task)) if alert.task else None, ALWAYS, None
                )
            return self._engine.ledger.dearest(
                MAX_ITEMS, [key_of(alert.task or "")], Window(alert.first_at, alert.last_at), None
            )

        await self._calls("the alert", find)

    async def _calls(self, subject: str, find: Callable[[], list[Entry]]) -> None:
        def describe() -> list[Item]:
            entries = find()
            spans = self._engine.spans.get_many([entry.key for entry in entries])
            items = []
            for entry in entries:
                task, span = self._engine.tasks.get(entry.task), spans.get(entry.key)
                prompt = entry.input + entry.cache_read + entry.cache_write
                tokens = (units.count(number if entry.metered else None) for number in (prompt, entry.output))
                cells = (
                    units.dollars(usd_of(entry)),
                    *tokens,
                    self._time(entry.at),
                    entry.model,
                    task.label if task else "",
                )
                items.append(Item(cells, partial(self.span, span) if span else None))
            return items

        headings = [">COST", ">PROMPT", ">OUTPUT", "TIME", "*MODEL", "*TASK"]
        self._table(f"Calls behind {subject}, dearest first", headings, await self._ask(describe), "No model calls.")

    async def _run(self, identity: str) -> Run | None:
        task = await self._ask(lambda: self._engine.tasks.named(identity))
        return (
            await in_background(partial(build_run, await self._ask(lambda: gather(self._engine, task))))
            if task
            else None
        )

    def diagnose(self, identity: str, width: Width, mark: Callable[[dict[str, str]], None]) -> None:
        page = self.text("Diagnosis", ["Reading the run…"])

        async def diagnose() -> None:
            from agenteye.engine.diagnosis.diagnose import diagnose
            from agenteye.engine.diagnosis.text import diagnosis_lines

            if run := await self._run(identity):
                found = await in_background(partial(diagnose, run, self._session.payloads, self._engine.prices, width))
                page.replace_text(diagnosis_lines(found))
                mark(found.guilty)

        self._app.run_worker(diagnose())

    def export(self, identity: str, name: str, width: Width) -> None:
        async def write(form: str) -> None:
            from agenteye.engine.profile.flame.export import export

            if run := await self._run(identity):
                try:
                    data = await in_background(partial(export, [run], form, width))
                    self._app.main.say(f"Wrote {self._session.redactor.line(_save(name, _EXPORTS[form], data))}")
                except (OSError, AgenteyeError) as error:
                    self._app.main.say(f"Cannot export: {reason_of(error)}")

        def chosen(form: str) -> Opener:
            async def start() -> None:
                self._app.pop_screen()
                self._app.run_worker(write(form))

            return start

        items = [Item((form, f".{extension}"), chosen(form)) for form, extension in _EXPORTS.items()]
        self._table(f"Export {name} by {width} to the current folder", ["FORMAT", "FILE"], items)


def _save(name: str, extension: str, data: bytes) -> str:
    """Never over an existing file."""
    stem = "flame-" + (re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "run")
    path, number = f"{stem}.{extension}", 1
    while os.path.lexists(path):
        number += 1
        path = f"{stem}-{number}.{extension}"
    with open(path, "xb") as file:
        file.write(data)
    return path
