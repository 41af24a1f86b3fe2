"""The cache is only a cache: whatever happens to it, no result changes."""

import json
import os
import random
import resource
import shutil
import subprocess

import pytest

from agenteye.engine.config import Cache, Config, Price
from agenteye.engine.ingest import backlog, cache, follower, workers
from tests.claude_logs import prompt, reply, result
from tests.support import AGENTEYE, T0, append, report_of, run_cli, session_on

NOW = T0 + 10**6


def write_session(path, session, first, calls=20):
    rows = [prompt(first, "go", session)]
    for n in range(first + 1, first + 1 + calls):
        rows += [reply(n, n, [(n, "Bash", {"command": f"make part{n}"})], session)]
        rows += [result(n + 0.5, n, "x" * 300, n % 7 == 0, session)]
    os.utime(append(path, *rows), (T0 + first, T0 + first))


@pytest.fixture
def logs(tmp_path):
    for index in range(6):
        write_session(tmp_path / "logs" / f"s{index}.jsonl", f"s{index}", 100 * index)
    return tmp_path / "logs"


@pytest.fixture
def entries(scratch_home):
    return lambda: sorted((scratch_home / ".cache" / "agenteye").glob("*/*"))


def both(logs, **settings):
    return [report_of(logs, config=Config(**settings), by=by, now=NOW) for by in (None, "task")]


def uncached(logs, **settings):
    return both(logs, cache=Cache(enabled=False), **settings)


def by_day(*arguments, **options):
    done = run_cli("report", *arguments, "--json", "--by", "day", **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_a_warm_start_parses_nothing_and_gives_the_same(logs, entries, monkeypatch):
    expected = uncached(logs)
    assert not entries()
    assert both(logs) == expected
    assert {path.stat().st_mode & 0o777 for path in entries()} == {0o600}
    assert entries()[0].parent.stat().st_mode & 0o777 == 0o700
    monkeypatch.delattr(follower.Follower, "step")
    assert both(logs) == expected
    with session_on(logs) as session:
        span = session.read_once().engine.spans.get(f"toolu_{1:020}")
        assert session.payloads.of([span])[span.id].input == {"command": "make part1"}


@pytest.mark.parametrize("seed", range(4))
def test_damaged_entries_are_misses(logs, entries, seed):
    expected, days, rng = both(logs), by_day(logs), random.Random(seed)
    files = entries()
    for path in files:
        data, spot = path.read_bytes(), rng.randrange(path.stat().st_size)
        flipped = data[:spot] + bytes([data[spot] ^ 1]) + data[spot + 1 :]
        path.write_bytes(rng.choice([data[:spot], flipped, b"", data + b"more", rng.choice(files).read_bytes()]))
    assert (both(logs), by_day(logs)) == (expected, days)


def test_another_versions_entries_are_misses(logs, monkeypatch):
    both(logs)
    steps = []
    step = follower.Follower.step
    monkeypatch.setattr(follower.Follower, "step", lambda self: steps.append(1) or step(self))
    monkeypatch.setattr(cache, "program_stamp", lambda: "another release")
    report_of(logs)
    assert len(steps) == 6


def test_grown_replaced_and_deleted_logs_are_noticed(logs):
    both(logs), by_day(logs)
    same_size = (logs / "s2.jsonl").read_text().replace('"output_tokens": 100', '"output_tokens": 900')
    for change in (
        lambda: write_session(logs / "s0.jsonl", "s0", 1000),
        (logs / "s1.jsonl").unlink,
        lambda: ((logs / "s2.jsonl").write_text(same_size), os.utime(logs / "s2.jsonl", (T0 + 200, T0 + 200))),
    ):
        before = by_day(logs)["totals"]
        change()
        assert both(logs) == uncached(logs)
        assert before != by_day(logs)["totals"] == uncached(logs)[0]["totals"]


def test_new_prices_and_rules_take_effect_and_other_sources_stay_out(logs, tmp_path):
    both(logs), by_day(logs)
    prices = {"claude-sonnet-4-6": Price(per=1000, input=1, output=0)}
    changed = both(logs, prices=prices, redact={"greeting": r"\bgo\b"})
    assert changed[0]["totals"]["cost_usd"] == 120
    assert changed[0]["tasks"][0]["name"] == "[REDACTED]"
    config = append(tmp_path / "config.toml", '[prices."claude-sonnet-4-6"]\nper = 1000\ninput = 2\noutput = 0\n')
    assert by_day(logs, "--config", config)["totals"]["cost_usd"] == 240
    assert by_day(logs / "s3.jsonl")["totals"]["model_calls"] == 20


def test_a_full_or_missing_disk_changes_nothing(logs, tmp_path):
    expected = by_day(logs, "--no-cache")
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))}
    assert by_day(logs, **full) == by_day(logs) == expected
    assert by_day(logs, env={**os.environ, "XDG_CACHE_HOME": str(append(tmp_path / "a-file", "x"))}) == expected


def test_instances_can_share_it(logs, scratch_home):
    expected = by_day(logs, "--no-cache")
    for _ in range(2):
        shutil.rmtree(scratch_home / ".cache", ignore_errors=True)
        command = [*AGENTEYE, "report", str(logs), "--json", "--by", "day"]
        racing = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
        assert [json.loads(process.communicate()[0]) for process in racing] == [expected] * 3


def test_it_keeps_to_its_size_limit(logs, entries):
    assert both(logs, cache=Cache(max_mb=0.005)) == uncached(logs)
    assert 0 < sum(path.stat().st_size for path in entries()) <= 5000


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("forked", [True, False])
def test_worker_processes_give_the_same(forked, logs, monkeypatch, enabled):
    expected = uncached(logs)
    monkeypatch.setitem(backlog._WORKERS_FROM_BYTES, False, 0)
    monkeypatch.setattr(workers, "_can_fork", lambda: forked)
    monkeypatch.delattr(backlog, "_parse")
    assert both(logs, cache=Cache(enabled=enabled)) == expected


@pytest.mark.parametrize("forked", [True, False])
def test_workers_that_die_cost_only_time(logs, monkeypatch, forked):
    expected = uncached(logs)
    monkeypatch.setitem(backlog._WORKERS_FROM_BYTES, False, 0)
    monkeypatch.setattr("sys.executable", shutil.which("false"))
    monkeypatch.setattr(workers, "_can_fork", lambda: forked)
    monkeypatch.delattr(workers, "_work")
    assert both(logs) == expected
