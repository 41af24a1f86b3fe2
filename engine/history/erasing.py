"""Removes text from the history for good: what the user wants forgotten, and what a new redaction rule finds."""

import contextlib
import glob
import os
from collections.abc import Callable
from functools import partial

import msgspec

from agenteye.engine.errors import AgenteyeError
from agenteye.engine.history import rows
from agenteye.engine.history.database import IN_LIST, Database, listed
from agenteye.engine.history.schema import backup_path
from agenteye.engine.history.scope import drop_scopes
from agenteye.engine.history.text_upkeep import erase_text, redact_text_again
from agenteye.engine.history.tombstones import remainder_of
from agenteye.engine.model import TaskUpdate
from agenteye.engine.redact import Redactor

_PAGE = 2000
# The columns that hold a log's own words. Ids are cleaned when they are read, and keys are made from them.
_TEXT_COLUMNS = {
    "sightings": ("branch", "tool"),
    "spans": ("name", "summary", "result", "more"),
    "notes": ("text", "template", "source", "state_before", "state_after"),
    "task_facts": ("project", "more"),
    "dispatches": ("label", "paths"),
    "unread": ("file", "reason", "text"),
    "logs": ("path",),
}
_NOT_TEXT = ("state", "presence", "parent", "likely_parent", "spawned_by", "stand_in")


def forget(database: Database, until: dict[int, float], everything: bool = False) -> None:
    """Removes each task's records up to a time, also from the logs of other tasks that copied them."""
    with database.changing():
        database.insert(
            "INSERT INTO forgotten_tasks",
            list(until.items()),
            "ON CONFLICT DO UPDATE SET until = max(until, excluded.until)",
        )
        database.run("CREATE TEMP TABLE doomed (key INTEGER PRIMARY KEY)")
        for table, at in (("sightings", "max(at)"), ("notes", "coalesce(max(at), 0)")):
            database.run(
                f"INSERT OR IGNORE INTO doomed SELECT key FROM forgotten_tasks CROSS JOIN {table} USING (task)"
                f" WHERE task {IN_LIST} GROUP BY task, key HAVING {at} <= until",
                listed(until),
            )
        holders = " UNION ".join(
            f"SELECT log, task FROM {table} WHERE key IN doomed" for table in ("sightings", "notes")
        )
        parts = set(
            database.rows(f"{holders} UNION SELECT log, task FROM task_facts WHERE task {IN_LIST}", listed(until))
        )
        database.run("DELETE FROM spans WHERE sighting IN (SELECT id FROM sightings WHERE key IN doomed)")
        for table in ("sightings", "notes"):
            database.run(f"DELETE FROM {table} WHERE key IN doomed")
        database.run("INSERT OR IGNORE INTO forgotten_keys SELECT key FROM doomed")
        its_time = "(SELECT until FROM forgotten_tasks WHERE task = messages.task)"
        erase_text(database, None if everything else f"span IN doomed OR at <= {its_time}")
        database.run("DROP TABLE doomed")
        for log, task in parts:
            _forget_part(database, log, task, until.get(task, 0.0))
        for log in database.column("SELECT id FROM logs") if everything else {log for log, _ in parts}:
            _forget_traces(database, log)
        drop_scopes(database, database.column("SELECT id FROM scopes"))
    database.commit()
    database.script("VACUUM")
    _wipe_copies(database)
    for path in glob.glob(f"{glob.escape(database.path or '')}.damaged-*") if database.path else ():
        raise AgenteyeError(f"it is forgotten, but a damaged history that was set aside may still hold it: {path}")


def _forget_part(database: Database, log: int, task: int, until: float) -> None:
    """With no `until`, the task is a copy that may have its name from what is forgotten."""
    its = "WHERE log = ? AND task = ?"
    for table in ("dispatches", "bills", "running_totals") if until else ("dispatches",):
        database.run(f"DELETE FROM {table} {its}", log, task)
    for identity, first_at, last_at, more in database.rows(
        f"SELECT id, first_at, last_at, more FROM task_facts {its}", log, task
    ):
        update = TaskUpdate(identity, first_at=first_at, last_at=last_at)
        left = remainder_of(database.decoded(partial(rows.TASK_MORE.fill, update), more), until)
        if left:
            database.run(
                f"UPDATE task_facts SET first_at = ?, more = ? {its}", left.first_at, rows.TASK_MORE.of(left), log, task
            )
        elif any(database.value(f"SELECT 1 FROM {table} {its}", log, task) for table in ("sightings", "notes")):
            database.run(
                f"UPDATE task_facts SET project = NULL, first_at = NULL, last_at = NULL, more = '' {its}", log, task
            )
        else:
            database.run(f"DELETE FROM task_facts {its}", log, task)


def _forget_traces(database: Database, log: int) -> None:
    """The log's row stays, so that it is not read again."""
    for table in ("checkpoints", "unread"):
        database.run(f"DELETE FROM {table} WHERE log = ?", log)
    if not database.value("SELECT 1 FROM task_facts WHERE log = ?", log):
        database.run("DELETE FROM caveats WHERE log = ?", log)
        database.run("UPDATE logs SET path = '' WHERE id = ?", log)


def erase_all_text(database: Database) -> None:
    """For the setting that keeps none."""
    if database.value("SELECT 1 FROM text_logs"):
        with database.changing():
            erase_text(database, None)
            database.run("DELETE FROM text_logs")
        _wipe_copies_if_free(database)


def redact_again(database: Database, redactor: Redactor) -> None:
    """Applies the rules in force to whatever was stored under others. Logs that survive are also read again."""
    stamp = redactor.stamp
    facts, text = (
        database.value(f"SELECT 1 FROM {table} WHERE redaction < ?1 OR redaction > ?1", stamp)
        for table in ("logs", "text_logs")
    )
    if facts or text:
        with database.changing():
            changed = [facts and _redact_facts(database, redactor), text and redact_text_again(database, redactor)]
        if any(changed):
            _wipe_copies_if_free(database)


def _redact_facts(database: Database, redactor: Redactor) -> bool:
    changed = [_redact_table(database, table, columns, redactor) for table, columns in _TEXT_COLUMNS.items()]
    database.run("DELETE FROM checkpoints WHERE log IN (SELECT id FROM logs WHERE redaction != ?)", redactor.stamp)
    database.run("UPDATE logs SET redaction = ?", redactor.stamp)
    changed.append(database.run("DELETE FROM digests").rowcount > 0)  # they quote arguments that no fact holds
    if any(changed):
        drop_scopes(database, database.column("SELECT id FROM scopes"))
    return any(changed)


def _redact_table(database: Database, table: str, columns: tuple[str, ...], redactor: Redactor) -> bool:
    cleaners: list[Callable[[str], str]] = [
        partial(_redact_json, redactor) if name == "more" else redactor.redact for name in columns
    ]
    update = f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in columns)} WHERE rowid = ?"
    query = f"SELECT rowid, {', '.join(columns)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_PAGE}"
    last, changed = 0, False
    while page := database.rows(query, last):
        safe: list[dict[str, str]] = [{} for _ in columns]  # most texts recur
        for last, *texts in page:
            for text, clean, known in zip(texts, cleaners, safe, strict=True):
                if text and text not in known:
                    known[text] = clean(text)
            if (cleaned := [known.get(text, text) for text, known in zip(texts, safe, strict=True)]) != texts:
                database.run(update, *cleaned, last)
                changed = True
    return changed


def _redact_json(redactor: Redactor, text: str) -> str:
    def cleaned(value: object) -> object:
        if isinstance(value, list):
            return list(map(cleaned, value))
        return redactor.redact(value) if isinstance(value, str) else value

    fields = msgspec.json.decode(text)
    safe = {name: value if name in _NOT_TEXT else cleaned(value) for name, value in fields.items()}
    return text if safe == fields else msgspec.json.encode(safe).decode()


def _wipe_copies_if_free(database: Database) -> None:
    database.commit()
    with contextlib.suppress(AgenteyeError):
        _wipe_copies(database)


def _wipe_copies(database: Database) -> None:
    if database.path:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(backup_path(database.path))
        if database.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise AgenteyeError(
                f"another process is busy with {database.path}, so its -wal file is not yet wiped: try again"
            )
