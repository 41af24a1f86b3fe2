"""The databases that the real clients wrote, against their server's bill."""

import json
import shutil

import pytest

from agenteye.engine.timestamps import parse_time
from tests.databases.holder import state_of
from tests.support import report_of, shared_cases

CASES = [case for client in ("opencode", "kilo", "crush") for case in shared_cases(f"clients/{client}-*/")]
STATES = {"done": "waiting", "waiting_user": "waiting", "waiting_permission": "blocked", "working": "working"}


@pytest.mark.parametrize("case", CASES)
def test_a_recording_matches_its_truth(case, tmp_path):
    truth, client = json.loads((case / "truth.json").read_text()), case.name.partition("-")[0]
    logs = shutil.copytree(case / "logs", tmp_path / "logs")
    before, report = state_of(logs), report_of(logs)
    totals = report["totals"]
    assert {key: totals[key] for key in totals if key in truth} == {key: truth[key] for key in totals if key in truth}
    for model, figures in (truth["by_model"] or {}).items():
        assert {key: report["by_model"][model][key] for key in figures} == figures
    assert totals["cost_usd"] == pytest.approx(truth["client_reported_cost_usd"], abs=1e-8)
    assert report["audit"]["client_total_usd"] == pytest.approx(totals["cost_usd"], abs=1e-8)
    assert not report["audit"]["unlogged_cost_usd"] and not report["audit"]["above_client_total_usd"]
    assert (report["unread_lines"], report["audit"]["formats"]) == (0, {client: 1})
    assert report_of(logs, by="day")["totals"] == totals
    assert state_of(logs) == before

    latest = max(parse_time(task["started"]) + task["duration_ms"] / 1000 for task in report_of(logs, now=0)["tasks"])
    roots = [task for task in report_of(logs, now=latest + 5)["tasks"] if not task["parent"]]
    # Crush shows a command that awaits approval just as one that runs.
    assert {task["state"] for task in roots} == {
        "working" if case.name == "crush-permission" else STATES[truth["state"]]
    }
