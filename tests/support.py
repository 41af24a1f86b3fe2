"""What many tests share: running the product, waiting for it, and writing small logs."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from agenteye.engine.config import Config
from agenteye.engine.monitor import Monitor
from agenteye.engine.session import Session
from agenteye.engine.sources.resolve import resolve_sources
from agenteye.engine.views.report import build_report

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
AGENTEYE = [sys.executable, "-P", "-m", "agenteye"]
# 2026-03-20 10:00:00 UTC
T0 = 1_774_000_800.0

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the outside test logs in ../shared are absent")


def shared_cases(pattern):
    """Parameters for the folders in ../shared that match; one skipped parameter where it is absent."""
    return [pytest.param(path, id=path.name) for path in sorted(SHARED.glob(pattern))] or [
        pytest.param(None, marks=needs_shared)
    ]


def program(name):
    """The path of a system program. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def run_cli(*arguments, **options):
    """The real command, in a process of its own."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([*AGENTEYE, *map(str, arguments)], check=False, **options)


def session_on(*sources, config=None, depth="spans", **options):
    config = config or Config()
    session = Session(resolve_sources([str(source) for source in sources], config), config, depth, **options)
    if depth != "ledger":
        _ = session.watchdog
    session.open()
    return session


def report_of(*sources, config=None, by=None, now=None):
    """What `report --json` would print, at the time `now`."""
    clock = {} if now is None else {"clock": lambda: now}
    with session_on(*sources, config=config, depth="ledger" if by else "spans", **clock) as session:
        report = build_report(session.read_once(), by)
        return json.loads(json.dumps(report, default=list))


@contextlib.contextmanager
def watching(*sources, config=None, depth="spans", listeners=()):
    """A running monitor that has read the history."""
    with session_on(*sources, config=config, depth=depth) as session:
        monitor = Monitor(session)
        session.engine.listeners += listeners
        monitor.start()
        try:
            wait_for(lambda: monitor.progress() is None)
            yield monitor
        finally:
            monitor.stop()


def live_totals(monitor):
    return monitor.ask(lambda: monitor.engine.totals.all_keys()).result(30)


def records_read(monitor):
    """Once the engine has taken them all in."""
    query = "SELECT total(records) FROM members JOIN logs ON id = log WHERE scope = ? AND members.mark = logs.mark"
    return monitor.ask(lambda: monitor.engine.database.value(query, monitor.engine.scope.id)).result(30)


def wait_for(condition, seconds=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.02)
    return value


def append(path, *records):
    """Records are dicts, written as JSON lines, or text, written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(item if isinstance(item, str) else json.dumps(item) + "\n" for item in records))
    return path


def event(kind, /, seconds, identity=None, run="r", base=T0, **fields):
    """One of our own events, `seconds` after `base`."""
    named = {} if identity is None else {"id": identity}
    return {"agenteye": 1, "type": kind, "ts": base + seconds, "run": run, **named, **fields}


def span(kind, identity, start, end, parent="root", run="r", base=T0, **fields):
    """A span's start and, unless `end` is None, its end. Each field goes on the event that takes it."""
    opening = {key: fields.pop(key) for key in ("name", "input", "paths") if key in fields}
    above = {} if parent is None else {"parent": parent}
    events = [event("start", start, identity, run, base, kind=kind, **{"name": identity, **above, **opening})]
    return events if end is None else [*events, event("end", end, identity, run, base, **fields)]
