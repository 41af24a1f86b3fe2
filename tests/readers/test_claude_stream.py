"""The output of `claude -p`."""

import pytest

from tests.readers.claude_logs import FORK, MODEL, SESSION, prompt, reply, result, streamed, summary, system, text, use
from tests.readers.reading import outline, read, says, states, status, tool_payloads
from tests.support import append, report_of, shared_cases

INIT = system("init", 0, cwd="/srv/kiln", model=MODEL)
ROWS = [reply(1, 1, use(1), (10, 30)), result(2, 1), reply(3, 2, text(), (20, 40))]
RUN = [INIT, *map(streamed, ROWS), summary(4, (30, 70))]


@pytest.fixture
def log(tmp_path):
    return lambda *rows, name="out": append(tmp_path / f"{name}.jsonl", *rows)


def undated(row):
    return {key: value for key, value in row.items() if key not in ("timestamp", "written_at", "request_id")}


def test_the_closing_summary_makes_up_the_start_of_stream_counts(log):
    report = read(log(*RUN), calls=2, input=30, output=70, tools=1)
    assert states(report) == [("claude -p 5e551011", "done")]
    assert report["audit"]["unlogged_cost_usd"] == 0
    assert tool_payloads(log()) == [("Bash", {"command": "make glaze"}, "glazed")]


def test_a_run_that_was_killed_is_a_lower_bound(log):
    report = read(log(*RUN[:2]), calls=1, output=1)
    assert says(report, "only when the run ends")
    assert status(log())[1] == "Running Bash: make glaze · 59s"


@pytest.mark.parametrize("form", [dict, undated])
def test_stream_and_transcript_count_once(log, form):
    transcript = log(*({**row, "entrypoint": "sdk-cli"} for row in (prompt(0), *ROWS)), name=SESSION)
    report = read(log(*map(form, RUN)), transcript, calls=2, input=30, output=70, tools=1)
    assert states(report) == [("Fire the kiln", "done")]
    assert tool_payloads(log(), transcript) == [("Bash", {"command": "make glaze"}, "glazed")]


@pytest.mark.parametrize("shares", [(None, None), ((30, 70), (5, 9))])
def test_two_streams_of_one_resumed_session_count_once(log, shares):
    first = [*RUN[:-1], summary(4, (30, 70), shares[0], result_index=0)]
    second = [streamed(reply(10, 3, text(), (5, 9))), summary(11, (35, 79), shares[1], result_index=0)]
    paths = log(*first), log(system("init", 9), *second, name="second")
    read(*paths, calls=3, input=35, output=79)
    read(*paths, log(*first, *second, name="appended"), calls=3, input=35, output=79)


def test_the_stream_of_a_fork_does_not_count_its_parent_again(log):
    rows = [streamed(reply(10, 3, text(), (5, 9), session=FORK)), summary(11, (35, 79), (5, 9), FORK)]
    read(log(*RUN), log(system("init", 9, FORK), *rows, name="fork"), calls=3, input=35, output=79)


def test_a_call_that_is_shown_before_the_summary_that_holds_it_counts_once(log):
    early = streamed(reply(3.5, 3, text(), (5, 9)))
    read(log(*RUN[:-1], early, summary(4, (30, 70), (30, 70)), summary(9, (35, 79), (5, 9))), input=35, output=79)


def test_background_agents_bring_several_summaries_and_the_last_holds(log):
    report = read(log(*RUN, streamed(reply(9, 3, text(), (5, 9))), summary(10, (40, 90))), input=40, output=90)
    assert report["tasks"][0]["totals"] == report["totals"]


def test_calls_after_the_last_summary_add_to_it(log):
    read(log(*RUN, streamed(reply(9, 3, text(), (5, 9)))), calls=3, input=35, output=71)


@pytest.mark.parametrize("asked_for", [f"{MODEL}[1m]", f"{MODEL}-20250929", f"us.anthropic.{MODEL}-20250929-v1:0"])
def test_the_summary_may_name_the_model_otherwise(log, asked_for):
    assert list(read(log(*RUN[:-1], summary(4, (30, 70), model=asked_for)), input=30)["by_model"]) == [MODEL]


def test_the_summary_alone_is_read(log):
    read(log(summary(4, (30, 70))), calls=1, input=30, output=70)


def test_sub_agents_are_tasks_below_their_calls(log):
    call, agent = use(1)["id"], "a" * 17
    path = log(
        INIT,
        streamed(reply(1, 1, use(1, "Agent", prompt="Mix"))),
        system("task_started", 2, task_id=agent, tool_use_id=call, task_type="local_agent", description="Mixer"),
        streamed(reply(3, 2), parent_tool_use_id=call, agent_id=agent),
        system("task_notification", 4, task_id=agent, status="completed"),
        streamed(result(5, 1)),
    )
    assert states(read(path, calls=2, subagents=1))[1] == ("Mixer", "done")
    assert outline(path, at=5)[2:] == [" Agent 1-5", "  Mixer 2-4", f"   {MODEL} 3-3"]


def test_an_older_streams_sub_agent_is_known_by_its_call_alone(log):
    inner = streamed(reply(3, 2), parent_tool_use_id=use(1)["id"])
    path = log(INIT, streamed(reply(1, 1, use(1, "Task", prompt="Mix"))), inner, streamed(result(5, 1)))
    read(path, calls=2, subagents=1)
    assert outline(path, at=5)[2:] == [" Task 1-5", f"  {MODEL} 3-3"]


def test_a_failed_run_says_why_and_text_between_the_records_is_kept(log):
    retry = system("api_retry", 1, error_status=429, error="rate_limit")
    path = log(INIT, "Warning: no stdin\n", retry, summary(2, (0, 0), is_error=True, result="Credit is too low"))
    assert "rate_limit" in {alert["cause"] for alert in read(path, calls=0)["alerts"]}
    assert status(path) == ("failed", "Failed: Credit is too low")


@pytest.mark.parametrize("stream", shared_cases("corpus/stream-*/"))
def test_every_recorded_stream_adds_nothing_to_its_transcript(stream):
    transcript = stream.parent / stream.name.removeprefix("stream-") / "logs"
    alone = report_of(transcript)
    for sources in ((stream / "logs", transcript), (transcript, stream / "logs")):
        both = report_of(*sources)
        assert both["totals"] == alone["totals"]
        assert [task["name"] for task in both["tasks"]] == [task["name"] for task in alone["tasks"]]
