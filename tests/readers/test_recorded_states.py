"""The outside corpus's states and alerts, as far as a log can tell them."""

import json
from datetime import datetime

import pytest

from tests.readers.reading import loud
from tests.support import report_of, shared_cases

# Without a status file, an idle client looks like one that has exited, and a dead one like one at work.
FAIR = {
    "done": {"done", "waiting"},
    "failed": {"failed"},
    "working": {"working"},
    "waiting_user": {"waiting"},
    "waiting_permission": {"blocked", "may need you"},
    "dead": {"stalled", "working", "may need you"},
}
ALERTS = {"loop": ["loop"], "overlap": ["conflict"], "plain": [], "parallel": [], "fanout": []}


@pytest.mark.parametrize("case", shared_cases("corpus/*/"))
def test_state_and_alerts(case):
    truth, report = json.loads((case / "truth.json").read_text()), report_of(case / "logs")
    assert not report["audit"]["empty"] or case.name.startswith(("older-", "otel-"))
    if (ending := case.name.rpartition("-")[2]) in ALERTS:
        assert loud(report) == ALERTS[ending]
    if truth.get("state") and not case.name.startswith("otel-"):
        last = [task for task in report["tasks"] if task["parent"] is None][-1]
        soon = datetime.fromisoformat(last["started"]).timestamp() + 100
        task = next(each for each in report_of(case / "logs", now=soon)["tasks"] if each["id"] == last["id"])
        assert ("may need you" if "may need you" in task["status_line"] else task["state"]) in FAIR[truth["state"]]
