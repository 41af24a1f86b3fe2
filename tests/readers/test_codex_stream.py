"""The output of `codex exec --json`."""

import pytest

from tests.readers.codex_logs import CHILD, THREAD, call, command, complete, item, meta, output, recorded, stream, turn
from tests.readers.reading import read, says, states, tool_payloads
from tests.support import append

RUN = stream(*command(0, code=1), item(1, "agent_message", text="The warp snapped."), total=(100, 10, 60))


@pytest.fixture
def log(tmp_path):
    return lambda *lines, name="out": append(tmp_path / f"{name}.jsonl", *lines)


def test_tokens_are_known_but_have_no_price(log):
    report = read(log(*RUN), calls=2, input=40, read=60, output=10, cost=None, tools=1, errors=1)
    assert states(report) == [("codex exec 00000001", "done")]
    assert says(report, "names no model")
    assert tool_payloads(log()) == [("exec_command", {"command": "make cloth"}, "woven")]


def test_tokens_are_unknown_until_the_turn_ends(log):
    report = read(log(*stream(command(0)[0], total=None)), calls=1, input=None, tools=1)
    assert report["tasks"][0]["status_line"].startswith("Running exec_command: make cloth")


def test_stream_and_rollout_count_once(log):
    rollout = log(meta(0), *turn(0), call(1), recorded(1, 1, 100, 10, 60), output(2), complete(3), name=THREAD)
    assert states(read(log(*RUN), rollout, calls=1, input=40, tools=1, unpriced=0)) == [("Warp the loom", "done")]


def test_a_resumed_thread_counts_its_items_anew_but_its_total_runs_on(log):
    resumed = stream(*command(0, "make more"), total=(250, 30, 60))
    read(log(*RUN), log(*resumed, name="second"), input=190, output=30, tools=2, errors=1)
    read(log(*RUN, *resumed, name="appended"), input=190, output=30, tools=2, errors=1)


def test_a_copy_of_the_stream_counts_once(log):
    read(log(*RUN), log(*RUN, name="copy"), calls=2, tools=1)


def test_every_kind_of_tool(log):
    found = {"content": [{"type": "text", "text": "twill"}]}
    plan = [{"text": "warp", "completed": False}]
    path = log(*stream(
        item(0, "mcp_tool_call", server="library", tool="find", arguments={"q": "weave"}, result=found),
        item(1, "file_change", changes=[{"path": "a.txt", "kind": "add"}], status="failed"),
        item(2, "todo_list", "started", items=plan),
        item(3, "collab_tool_call", tool="spawn_agent", prompt="Dye", receiver_thread_ids=[CHILD]),
        item(2, "todo_list", items=plan),
    ))  # fmt: skip
    read(path, tools=4, errors=1, subagents=1)
    payloads = tool_payloads(path)
    assert [name for name, _, _ in payloads] == ["mcp__library__find", "apply_patch", "update_plan", "spawn_agent"]
    assert payloads[0][1:] == ({"q": "weave"}, "twill")


def test_an_error_fails_the_task_only_if_the_turn_fails(log):
    retry = {"type": "error", "message": "Reconnecting... 1/5"}
    assert states(read(log(*stream(retry))))[0][1] == "done"
    failed = log(*stream(retry, {"type": "turn.failed", "error": {"message": "quota"}}, total=None), name="failed")
    assert read(failed)["tasks"][0]["status_line"] == "Failed: quota"
