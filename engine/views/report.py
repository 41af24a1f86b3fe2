"""`report --json`. Its long lists are iterators, so that writing it takes no memory to speak of."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import msgspec

from agenteye.engine.history.task import Task
from agenteye.engine.session import Session
from agenteye.engine.views.audit import audit_of
from agenteye.engine.views.ledger_keys import Grouping
from agenteye.engine.views.ledger_rows import ledger_rows, ledger_sums

VERSION = 1
MAX_PATTERNS = 100
Report = dict[str, Any]


def build_report(session: Session, grouping: Grouping | None = None) -> Report:
    engine = session.engine
    sums = ledger_sums(engine)
    called = (row for row in sums.by_model if row.totals.model_calls or row.totals.metered or row.totals.priced)
    report: Report = {
        "version": VERSION,
        "totals": sums.totals.all_keys(),
        "by_model": {row.key: row.totals.call_keys() for row in called},
    }
    if grouping:
        report["rows"] = [
            {"key": row.key, **({"name": row.name} if row.name else {}), **row.totals.all_keys()}
            for row in ledger_rows(engine, grouping)
        ]
    report["audit"] = msgspec.to_builtins(audit := audit_of(session, sums.totals.unpriced_calls))
    if audit.drifted and not (sums.totals.model_calls or sums.totals.priced):  # all there is could not be read
        report["totals"] |= {key: None for key in report["totals"] if key.endswith(("_tokens", "_usd"))}
    if not grouping:
        report |= _activity(session)
    report["unread_lines"] = engine.accounts.unread_count
    return report


def _activity(session: Session) -> Report:
    from agenteye.engine.views.summaries import patterns_json, run_card, task_json

    engine, book = session.engine, session.watchdog.book
    since, until = engine.ledger.window

    def tasks() -> Iterator[Task]:
        for task in chain(engine.tasks.in_dispatch_order(), engine.tasks.just_opened()):
            if (task.first_at or 0) <= until and max(task.last_at or 0, task.family_last_at) >= since:
                yield task

    def finished(task: Task) -> bool:
        return engine.tasks.root_of(task).id == task.id and engine.status(task).state not in ("working", "blocked")

    alerts = (alert for alert in book.worst_first() if alert.first_at <= until and alert.last_at >= since)
    return {
        "tasks": (task_json(engine, task) for task in tasks()),
        "alerts": map(book.as_json, alerts),
        "patterns": patterns_json(engine.notes.patterns(MAX_PATTERNS, during=engine.ledger.window)),
        "runs": (run_card(engine, book, task) for task in tasks() if finished(task)),
    }


def write_json(report: Report, out: IO[bytes]) -> None:
    """Indented, with each item of a list on a line of its own."""
    for index, (key, value) in enumerate(report.items()):
        out.write(b'%s\n  "%s": ' % (b"," if index else b"{", key.encode()))
        if isinstance(value, list | Iterator):
            opening = b"["
            for item in value:
                out.write(opening + b"\n    " + msgspec.json.format(msgspec.json.encode(item), indent=0))
                opening = b","
            out.write(b"[]" if opening == b"[" else b"\n  ]")
        else:
            out.write(msgspec.json.format(msgspec.json.encode(value)).replace(b"\n", b"\n  "))
    out.write(b"\n}\n")
