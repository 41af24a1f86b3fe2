"""Every recording in ../shared/clients that is kept in plain files, against its truth."""

import json
import os
import shutil

import pytest

from tests.support import report_of, session_on, shared_cases

CASES = [
    case for name in ("copilot", "pi", "qwen", "kimi", "cline", "aider") for case in shared_cases(f"clients/{name}-*")
]
STATES = {"done": "done", "working": "working", "waiting_user": "waiting", "waiting_permission": "blocked"}
# These log no exit, so one that has ended looks like one that waits.
NO_EXIT = ("pi", "kimi")


@pytest.fixture
def logs(case, tmp_path):
    return shutil.copytree(case / "logs", tmp_path / "logs", copy_function=shutil.copyfile)


@pytest.mark.parametrize("case", CASES)
def test_totals(case, logs):
    truth, report = json.loads((case / "truth.json").read_text()), report_of(logs)
    totals, audit = report["totals"], report["audit"]
    expected = {key: truth[key] for key in totals if truth.get(key) is not None}
    assert {key: totals[key] for key in expected} == expected
    for model, figures in (truth["by_model"] or {}).items():
        assert {key: report["by_model"][model][key] for key in figures} == figures
    if truth["client_reported_cost_usd"] is not None:
        billed = totals["cost_usd"] + (audit["unlogged_cost_usd"] or 0)
        assert billed == pytest.approx(truth["client_reported_cost_usd"], abs=1e-8)
    assert (report["unread_lines"], audit["empty"]) == (0, [])
    assert {name.partition("-")[0] for name in audit["formats"]} == {case.name.partition("-")[0]}
    assert audit["lower_bound"] or not truth["unlogged_calls"]
    assert report_of(logs, by="day")["totals"] == totals


@pytest.mark.parametrize("case", CASES)
def test_tasks_and_state(case, logs):
    truth, client = json.loads((case / "truth.json").read_text()), case.name.partition("-")[0]
    with session_on(logs) as session:
        found = session.read_once().engine.tasks.in_dispatch_order()
        latest, latest_task = max((task.last_at, task.id) for task in found if not task.parent_id)
    for path in logs.rglob("*"):
        os.utime(path, (latest, latest))
    tasks = report_of(logs, now=latest + 45)["tasks"]
    roots, children = ([task for task in tasks if bool(task["parent"]) == below] for below in (False, True))
    assert len(roots) == 1 + (case.name.endswith("-fork") or client == "aider")
    assert [task["state"] for task in children] == ["done"] * truth["subagents"]
    assert all(task["totals"]["model_calls"] and task["name"] != task["id"] for task in tasks)
    assert client == "aider" or {task["project"] for task in roots} == {"/home/dev/project"}
    last = next(task for task in roots if task["id"] == latest_task)
    assert min(task["totals"]["model_calls"] for task in roots) == 2 or not case.name.endswith("-fork")
    if client == "qwen" and truth["state"] in ("working", "waiting_permission"):
        assert "may need you" in last["status_line"]  # the two logs are alike
    else:
        assert last["state"] == (
            "waiting" if truth["state"] == "done" and client in NO_EXIT else STATES[truth["state"]]
        )
