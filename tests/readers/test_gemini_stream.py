"""The output of `gemini --output-format stream-json`."""

import pytest

from tests.readers.gemini_logs import MODEL, call, event, header, reply, stream, user
from tests.readers.reading import explore, read, says, states, status, tool_payloads
from tests.support import append


@pytest.fixture
def log(tmp_path):
    return lambda *records, name="out": append(tmp_path / f"{name}.jsonl", *records)


def test_the_billed_output_includes_the_thoughts(log):
    report = read(log(*stream()), calls=2, input=80, read=120, output=30, tools=1, unpriced=0)
    assert states(report) == [("Count the bees", "done")]
    assert tool_payloads(log()) == [("run_shell_command", {"command": "wc -l bees"}, "40000")]
    assert [payload.outputs for _, node, payload in explore(log()) if node.name == "reply"][-1] == [
        "Forty ",
        "thousand.",
    ]


def test_the_router_is_a_model_of_its_own(log):
    models = read(log(*stream(router=7)), calls=3, input=87)["by_model"]
    assert (models[MODEL]["model_calls"], models["router"]["input_tokens"]) == (2, 7)


def test_tokens_are_unknown_until_the_run_ends(log):
    assert says(read(log(*stream()[:3]), calls=1, input=None, cost=None), "closing sums")
    assert status(log()) == ("working", "Running run_shell_command: wc -l bees · 59s")


def test_stream_and_session_file_count_once_and_the_stream_knows_of_the_exit(log):
    session = log(header(), user(0), reply(1, call(3)), reply(5), name="session-1")
    assert states(read(log(*stream()), session, calls=2, input=80, output=30, tools=1)) == [("Count the bees", "done")]


def test_each_process_of_a_resumed_session_has_sums_of_its_own(log):
    read(log(*stream()), log(*stream(20), name="second"), log(*stream(), name="copy"), calls=4, input=160, tools=2)


def test_sub_agents_are_counted_and_a_failure_says_why(log):
    spawn = event("tool_use", 1, tool_name="invoke_agent", tool_id="t1", parameters={"prompt": "Find the queen"})
    refused = event("tool_result", 2, tool_id="t1", status="error", error={"message": "no such agent"})
    path = log(*stream()[:2], spawn, refused, event("result", 3, status="error", error={"message": "quota"}))
    read(path, subagents=1, errors=1)
    assert status(path) == ("failed", "Failed: quota")
