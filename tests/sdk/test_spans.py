"""Spans, logs and states, from the host program's side."""

import asyncio
import inspect
import logging
import queue
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import agenteye
from agenteye import span
from tests.sdk.support import parents_of, spans_of
from tests.support import report_of


def test_three_lines_give_a_priced_task(tmp_path):
    with (
        agenteye.attach(agenteye.FileSink(tmp_path / "run.jsonl")),
        span("support", kind="agent", paths=Path("src")),
        span("plan", kind="model", input="hello") as call,
    ):
        call.set(model="gpt-4o", usage={"input_tokens": 900, "output_tokens": 40})
    report = report_of(tmp_path / "run.jsonl")
    assert [(task["name"], task["state"]) for task in report["tasks"]] == [("support", "done")]
    assert (report["totals"]["model_calls"], report["totals"]["cost_usd"], report["unread_lines"]) == (1, 0.00265, 0)


def test_with_no_sink_everything_is_a_no_op():
    with span("a", kind="agent") as task:
        task.set(output=1).log("x")
        agenteye.state("a", "b")
        agenteye.current_span().set(model="m")
    assert task.id is None
    assert span(lambda value: value)(3) == 3
    assert not hasattr(threading.Thread.start, "__wrapped__")


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (ValueError("boom"), "error", "ValueError: boom"),
        (asyncio.CancelledError(), "cancelled", None),
        (KeyboardInterrupt(), "cancelled", None),
        (SystemExit(0), None, None),
        (SystemExit(2), "error", "SystemExit: 2"),
    ],
)
def test_an_exception_marks_the_span_and_goes_on_unchanged(emitted, error, status, text):
    with pytest.raises(type(error)) as caught, span("work"):
        raise error
    assert caught.value is error
    assert (emitted()[-1].get("status"), emitted()[-1].get("error")) == (status, text)


def test_parents_under_interleaved_asyncio_tasks(emitted):
    draw = random.Random(1)

    async def branch(name):
        async with span(name):
            for _ in range(draw.randrange(4)):
                await asyncio.sleep(0)
            if len(name) < 4:
                await asyncio.gather(*(branch(f"{name}{number}") for number in range(3)))

    asyncio.run(branch("r"))
    parents = parents_of(emitted())
    assert len(parents) == 40
    assert parents == {name: name[:-1] or None for name in parents}
    assert len({event["run"] for event in emitted()}) == 1


def leaf(name):
    with span(name):
        pass


def test_parents_in_threads_and_pools(emitted):
    async def in_executor(name):
        await asyncio.get_running_loop().run_in_executor(None, leaf, name)

    with ThreadPoolExecutor(1) as pool:
        for name in "ab":
            with span(name):
                thread = threading.Thread(target=leaf, args=(f"{name} thread",))
                thread.start()
                thread.join()
                pool.submit(leaf, f"{name} pool").result()
                asyncio.run(in_executor(f"{name} executor"))
        with span("c"):
            bound = agenteye.bind(leaf)
        pool.submit(bound, "c bound").result()
        pool.submit(leaf, "d").result()
    parents = parents_of(emitted())
    assert len(parents) == 11
    assert parents == {name: name[0] if " " in name else None for name in parents}


def test_a_worker_is_not_for_ever_within_the_span_that_started_it(emitted):
    jobs = queue.SimpleQueue()
    with span("first request"):
        worker = threading.Thread(target=lambda: leaf(jobs.get()))
        worker.start()
    jobs.put("later job")
    worker.join()
    assert parents_of(emitted())["later job"] is None


def test_a_parent_and_a_run_can_be_named(emitted):
    manual = span("manual", run="nightly").start()
    with span("other"), span("child", parent=manual), span("root", parent=None):
        pass
    manual.end(OSError("lost"))
    manual.end()
    assert parents_of(emitted()) == {"manual": None, "other": None, "child": "manual", "root": None}
    assert spans_of(emitted())["child"]["run"] == "nightly"
    assert [event.get("status") for event in emitted() if event["id"] == manual.id] == [None, "error"]


def test_one_span_object_used_again_is_a_new_span_each_time(emitted):
    call = span("call", kind="model").set(model="m")
    with call:
        with call:
            call.set(cost_usd=1)
        call.set(cost_usd=2)
    with call:
        call.set(cost_usd=3)
    ends = [event for event in emitted() if event["type"] == "end"]
    assert [(end["model"], end["cost_usd"]) for end in ends] == [("m", 1), ("m", 2), ("m", 3)]
    assert len({end["id"] for end in ends}) == 3


def test_decorators_record_arguments_and_results(emitted, errors):
    class Tools:
        @span(kind="tool")
        def search(self, query, *more, client=None):
            return [query]

        @span
        @staticmethod
        async def bare(number):
            return number

        @span("quiet", capture=False)
        def private(self, text):
            return text

    assert Tools().search("a", "b", client=threading.Lock()) == ["a"]
    assert (asyncio.run(Tools.bare(2)), Tools().private("x")) == (2, "x")
    assert inspect.iscoroutinefunction(Tools.bare)
    assert {name: (each.get("input"), each.get("output")) for name, each in spans_of(emitted()).items()} == {
        "search": ({"query": "a", "more": ["b"], "client": "[not copyable: lock]"}, ["a"]),
        "bare": ({"number": 2}, 2),
        "quiet": (None, None),
    }
    assert errors == []


def test_a_generator_is_current_only_while_it_runs(emitted):
    @span
    def stream():
        try:
            leaf(f"stream {(yield 1)}")
            yield 2
        except KeyError:
            yield 3
        return 4

    with span("root"):
        items = stream()
        assert next(items) == 1
        leaf("between")
        assert (items.send("inside"), items.throw(KeyError()), list(items)) == (2, 3, [])
    assert parents_of(emitted()) == {"root": None, "stream": "root", "between": "root", "stream inside": "stream"}
    assert spans_of(emitted())["stream"]["output"] == 4


def test_an_async_generator_that_is_left_early_is_cancelled(emitted):
    @span
    async def stream():
        with span("inside"):
            yield 1
            yield 2

    async def main():
        with span("root"):
            items = stream()
            await anext(items)
            leaf("between")
            await items.aclose()

    asyncio.run(main())
    assert parents_of(emitted()) == {"root": None, "stream": "root", "inside": "stream", "between": "root"}
    assert spans_of(emitted())["stream"]["status"] == "cancelled"


def test_a_block_in_an_abandoned_generator_does_not_adopt_later_spans(emitted):
    def stream():
        with span("abandoned"):
            yield

    with span("root"):
        next(items := stream())
    leaf("later")
    items.close()
    assert parents_of(emitted())["later"] is None


def test_logs_states_and_the_logging_handler(emitted):
    logger = logging.Logger("mine")
    logger.addHandler(agenteye.LogHandler())
    with span("task", kind="agent") as task:
        agenteye.state("planning")
        with span("step") as step:
            agenteye.state("acting")
            logger.critical("lost %s", "it", exc_info=OSError("disk"))
        agenteye.log("careful", "WARN")
    agenteye.log("alone")
    remarks = [event for event in emitted() if event["type"] in ("log", "state")]
    assert [(e.get("id"), e.get("level") or e["from"], e.get("message") or e["to"]) for e in remarks] == [
        (task.id, "start", "planning"),
        (step.id, "planning", "acting"),
        (step.id, "fatal", "lost it\nOSError: disk"),
        (task.id, "warning", "careful"),
        (None, "info", "alone"),
    ]


@pytest.mark.parametrize(
    "wrong",
    [
        {"cost_usd": float("nan")},
        {"cost_usd": "much"},
        {"result_tokens": -1},
        {"status": "fine"},
        {"usage": {"input_tokens": -5}},
        {"usage": "900"},
        {"colour": "red"},
    ],
    ids=str,
)
def test_a_wrong_field_is_reported_and_costs_nothing_else(wrong, errors, tmp_path):
    with agenteye.attach(tmp_path / "run.jsonl", on_error=errors.append), span("call", kind="model") as call:
        call.set(model="gpt-4o", usage={"input_tokens": 900}).set(**wrong)
    report = report_of(tmp_path / "run.jsonl")
    assert (report["totals"]["input_tokens"], report["unread_lines"]) == (900, 0)
    assert [next(iter(wrong)) in str(error) for error in errors] == [True]
