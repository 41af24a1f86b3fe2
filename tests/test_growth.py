"""Work is counted, not timed: five times the input may take little more than five times the steps."""

import gzip
import json
import random
import sys

import pytest

from agenteye.engine.alerts.conflict import MAX_RIVALS
from agenteye.engine.alerts.globs import overlap
from agenteye.engine.config import Config
from agenteye.engine.history import tasks
from agenteye.engine.parsing.decoding import Decoder
from agenteye.engine.profile.runs import all_runs
from tests.support import ROOT, append, event, report_of, session_on

sys.path.insert(0, str(ROOT / "scripts"))
from benchmarks import shapes


def conflicts(path):
    return [alert for alert in report_of(path)["alerts"] if alert["kind"] == "conflict"]


def statements(path):
    config, seen = Config(), []
    config.cache.enabled = False
    with session_on(path, config=config) as session:
        session.engine.database.connection.set_trace_callback(lambda _: seen.append(None))
        session.read_once()
    return len(seen)


@pytest.mark.parametrize(
    "events",
    [
        lambda n: shapes.crowd(n, "src/m{}/**"),
        lambda n: shapes.crowd(n, "src/**"),
        lambda n: shapes.crowd(n, "src/**", apart=6),
        shapes.editors,
    ],
    ids=["apart", "on one path", "in turn", "editing one file"],
)
def test_a_crowd_of_agents(events, tmp_path):
    small, large = (statements(append(tmp_path / f"{n}.jsonl", *events(n))) for n in (20, 100))
    assert large < 7 * small


def test_two_rivals_are_found_however_many_start_between_them(tmp_path):
    events = list(shapes.crowd(250, "src/m{}/**"))
    events[250]["paths"] = ["src/m0/a.py"]
    (alert,) = conflicts(append(tmp_path / "a.jsonl", *events))
    assert alert["message"].startswith("w0 and w249 ")


def test_in_a_crowd_on_one_path_each_is_paired_with_the_nearest(tmp_path):
    alerts = conflicts(append(tmp_path / "a.jsonl", *shapes.crowd(12, "src/**")))
    pairs = {tuple(alert["message"].split()[:3:2]) for alert in alerts}
    assert pairs == {(f"w{a}", f"w{b}") for b in range(12) for a in range(max(b - MAX_RIVALS, 0), b)}


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_pairs_that_trying_them_all_does(seed, tmp_path):
    chance, names = random.Random(seed), ["a", "b", "c", "ab", "a*", "*", "**", "{a,c}", "x.py", "*.py"]
    claims = [("/".join(chance.choices(names, k=chance.randint(1, 3))), chance.uniform(0, 30)) for _ in range(20)]
    events = [event("start", 0, "root", kind="agent", name="root")]
    for number, (glob, at) in enumerate(claims):
        events.append(event("start", at, f"{number}", parent="root", kind="agent", name=f"w{number}", paths=[glob]))
        events.append(event("end", at + 3, f"{number}"))
    pairs = {tuple(alert["message"].split()[:3:2]) for alert in conflicts(append(tmp_path / "a.jsonl", *events))}
    assert pairs == {
        (f"w{a}", f"w{b}")
        for a, (one, first) in enumerate(claims)
        for b, (other, second) in enumerate(claims)
        if first < second < first + 3 and overlap(one, other)
    }


def test_a_chain_deeper_than_is_searched_is_one_run_with_no_rivals(tmp_path):
    log = append(tmp_path / "a.jsonl", *shapes.chain(tasks.MAX_DEPTH + 20, paths=["src/**"]))
    with session_on(log) as session:
        engine = session.read_once().engine
        assert {engine.tasks.root_of(task).label for task in engine.tasks.in_dispatch_order()} == {"root"}
        assert "conflict" not in session.watchdog.book.counts()


def test_a_ring_of_parents_is_one_run(tmp_path):
    ring = [event("start", at, f"{at}", parent=f"{(at + 1) % 3}", kind="agent", name=f"n{at}") for at in range(3)]
    with session_on(append(tmp_path / "a.jsonl", *ring)) as session:
        assert len(list(all_runs(session.read_once().engine))) == 1


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: data.decode().encode("utf-16")], ids=["gzip", "UTF-16"])
def test_a_packed_file_is_decoded_once_for_payloads_in_any_order(pack, tmp_path, monkeypatch):
    events = list(shapes.runs(30))
    (tmp_path / "a.jsonl").write_bytes(packed := pack("".join(json.dumps(each) + "\n" for each in events).encode()))
    with session_on(tmp_path / "a.jsonl") as session:
        engine, payloads, fed, feed = session.read_once().engine, session.payloads, [], Decoder.feed
        monkeypatch.setattr(Decoder, "feed", lambda self, data: fed.append(len(data)) or feed(self, data))
        spans = engine.spans.latest_of([task.key for task in all_runs(engine)], 1000)
        random.Random(1).shuffle(spans)
        found = [text for span in spans for text in payloads.of([span])[span.id].outputs]
    assert sorted(found) == sorted(each["output"] for each in events if "output" in each)
    assert sum(fed) < 1.1 * len(packed)
