"""The rolling event log, and what eviction and sampling leave untouched."""

from agenteye.engine.config import Config
from agenteye.engine.live.eventlog import EventLog
from agenteye.engine.live.recap import Recap
from tests.support import append, session_on, span


def read(tmp_path, size):
    events = span("agent", "root", 0, None, parent=None)
    for n in range(2000):
        outcome = {"status": "error", "error": "boom"} if n % 100 == 0 else {"output": f"result {n}"}
        events += span("tool", f"t{n}", n, n + 0.5, input={"n": n}, **outcome)
    session = session_on(append(tmp_path / "a.jsonl", *events), config=Config(event_log_size=size))
    log = EventLog(session.engine, Recap(session.engine))
    session.engine.listeners.append(log)
    return session.read_once(), log


def test_eviction_changes_no_total_and_an_evicted_span_still_opens(tmp_path):
    session, log = read(tmp_path, size=50)
    with session:
        events = log.events(100)
        assert len(events) == 50
        assert "t1999" in events[-1].text
        assert (session.engine.totals.tool_calls, session.engine.totals.tool_errors) == (2000, 20)
        payload = session.payloads.of([session.engine.spans.get("r|t1")])["r|t1"]
        assert (payload.input, payload.outputs) == ({"n": 1}, ["result 1"])


def test_sampling_thins_evenly_and_keeps_every_error(tmp_path):
    session, log = read(tmp_path, size=10_000)
    with session:
        whole, some, none = (log.events(rate) for rate in (100, 30, 0))
    assert 0.25 < len(some) / len(whole) < 0.35
    assert none == [event for event in whole if event.is_error] == [event for event in some if event.is_error]
    assert len(none) == 20
