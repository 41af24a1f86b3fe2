"""What must hold of every format, checked on every sample."""

import os
import random
from functools import cache

import pytest

from agenteye.engine.profile.tree import load_run
from tests.readers.samples import THOROUGH, WAYS, all_samples, copy, files_of, is_own
from tests.support import T0, report_of, session_on

LATER = T0 + 10**9
each_sample = pytest.mark.parametrize("sample", all_samples())


def chance_for(sample):
    return random.Random("/".join(sample.parts[-2:]))


def essence(source):
    """All that does not depend on where the files are."""
    report = report_of(source, now=LATER)
    tasks = [(task["state"], task["parent"] is None, str(task["totals"])) for task in report["tasks"]]
    return {"tasks": sorted(tasks), **{key: report[key] for key in ("totals", "by_model", "unread_lines")}}


original = cache(essence)


@each_sample
def test_any_chunking_gives_the_same_result(sample, monkeypatch):
    expected, chance = original(sample), chance_for(sample)
    size = sum(path.stat().st_size for path in files_of(sample))
    monkeypatch.setenv("XDG_DATA_HOME", os.devnull)
    monkeypatch.setattr("agenteye.engine.ingest.follower.BULK_CHUNK_BYTES", size // 60 + chance.randint(1, 50))
    monkeypatch.setattr("agenteye.engine.ingest.follower._BATCH_RECORDS", chance.randint(1, 3) + size // 100_000)
    assert essence(sample) == expected
    assert report_of(sample, by="day")["totals"] == expected["totals"]


@each_sample
def test_a_copy_beside_the_original_adds_nothing(sample, tmp_path):
    for name in ("original", "copy"):
        copy(sample, tmp_path / name)
    assert report_of(tmp_path)["totals"] == original(sample)["totals"]


@each_sample
def test_each_way_of_saving_gives_the_same_result(sample, tmp_path):
    ways = WAYS if THOROUGH or is_own(sample) else [chance_for(sample).choice(sorted(WAYS))]
    results = {way: essence(copy(sample, tmp_path / f"{way} ø 日本", WAYS[way])) for way in ways}
    assert {way: result for way, result in results.items() if result != original(sample)} == {}


@each_sample
def test_each_tool_call_can_be_opened(sample, tmp_path):
    way = chance_for(sample).choice(["bom", "utf-16", "gzip", "indented array", "lone surrogate"])
    for source in (sample, copy(sample, tmp_path, WAYS[way])):
        with session_on(source) as session:
            engine = session.read_once().engine
            runs = [load_run(engine, task) for task in engine.tasks.in_dispatch_order()]
            calls = {node.span.id: node.span for run in runs for node in run.root.walk() if node.span.kind == "tool"}
            payloads, totals = session.payloads.of(calls.values()), engine.totals
        assert sum(1 if call.count is None else call.count for call in calls.values()) == totals.tool_calls
        for identity, call in calls.items():
            payload = payloads[identity]
            opened = (payload.problem, payload.input is not None, bool(payload.outputs))
            assert opened == (None, call.summary is not None, bool(call.result_chars)), (way, identity)
