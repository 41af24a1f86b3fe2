"""The alert rules on the outside cases and corpus."""

import json

import pytest

from agenteye.engine.config import load_config
from tests.support import report_of, shared_cases

NOW = 1_900_000_000.0


def cases(*patterns):
    return [case for pattern in patterns for case in shared_cases(pattern)]


def alarms(case):
    return [alert for alert in report_of(case / "logs", now=NOW)["alerts"] if alert["severity"] >= 0.7]


def matches(alert, wanted):
    return wanted.items() <= alert.items()


@pytest.mark.parametrize("case", cases("cases/error-*", "cases/retry-loop", "cases/fan-out-*", "cases/healthy"))
def test_a_case_meets_its_expectations(case):
    expected, settings = json.loads((case / "expect.json").read_text()), case / "config.toml"
    report = report_of(case / "logs", config=load_config(str(settings)) if settings.exists() else None)
    alerts = report["alerts"]
    if "alerts" in expected:
        assert [matches(*pair) for pair in zip(alerts, expected["alerts"], strict=True)] == [True] * len(alerts)
    for wanted in expected.get("alerts_include", ()):
        assert sum(matches(alert, wanted) for alert in alerts) == 1
    assert not [alert for alert in alerts if alert["kind"] in expected.get("alerts_exclude", ())]
    worst = max((alert["severity"] for alert in alerts if alert["kind"] == "anomaly"), default=0)
    assert worst >= expected.get("anomaly_severity_at_least", 0)
    for words, count in expected.get("patterns_include", ()):
        assert [pattern["count"] for pattern in report["patterns"] if words in pattern["template"]] == [count]


@pytest.mark.parametrize("case", cases("corpus/*-loop", "corpus/vak-overlap"))
def test_trouble_is_one_alarm(case):
    assert [alert["kind"] for alert in alarms(case)] == ["loop" if case.name.endswith("loop") else "conflict"]


@pytest.mark.parametrize(
    "case", cases("corpus/*-plain", "corpus/*-parallel", "corpus/vak-fanout", "corpus/*-subagents")
)
def test_healthy_work_is_no_alarm(case):
    assert alarms(case) == []
