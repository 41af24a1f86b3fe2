"""agentfootprint's event files and recordings."""

import json

import pytest

from tests.readers.reading import explore, outline, read, says, states, status, tool_payloads
from tests.support import T0, append

MODEL = "claude-haiku-4-5"


def event(kind, seconds, stage, run="run-1", /, **payload):
    meta = {"wallClockMs": (T0 + seconds) * 1000, "runId": run, "runtimeStageId": stage, "compositionPath": ["Agent:a"]}
    return {"type": f"agentfootprint.{kind}", "payload": payload, "meta": meta}


def model_call(seconds, stage, run="run-1", provider="mock", **usage):
    usage = usage or {"input": 100, "output": 10, "cacheRead": 50}
    return [
        event("stream.llm_start", seconds, stage, run, model=MODEL, provider=provider),
        event("stream.llm_end", seconds + 1, stage, run, usage=usage, content="Sown.", toolCallCount=1),
    ]


def tool_start(seconds, stage="tool-calls#2", identity="c1"):
    return event("stream.tool_start", seconds, stage, toolName="sow", toolCallId=identity, args={"bed": 4})


def turn_end(seconds, stage="final/prepare-final#9", run="run-1", calls=1):
    sums = {"totalInputTokens": 100 * calls, "totalOutputTokens": 10 * calls, "iterationCount": calls}
    return event("agent.turn_end", seconds, stage, run, **sums)


def configured(seconds, run):
    return event("agent.run_configured", seconds, "run-configured#0", run, llm={"provider": "mock", "model": MODEL})


def tick(stage="call-llm#1", **figures):
    return event("cost.tick", 1, stage, model=MODEL, **figures)


HISTORY = [
    {"role": "assistant", "toolCalls": [{"id": "c1", "name": "sow", "args": {"bed": 4}}]},
    {"role": "tool", "toolCallId": "c1", "content": "12 seeds"},
]
OPENING = [configured(0, "run-1"), event("agent.turn_start", 0, "seed#0", userPrompt="Sow the beds")]
RUN = [
    *OPENING,
    *model_call(0, "call-llm#1"),
    tick(tokensInput=100, tokensOutput=10, estimatedUsd=0.25, cumulative={"tokensInput": 100, "estimatedUsd": 0.25}),
    event("context.injected", 1, "call-llm#1", slot="messages"),
    tool_start(1),
    event("stream.tool_end", 3, "tool-calls#2", toolCallId="c1", result="12 seeds"),
    event("agent.iteration_end", 3, "tool-calls#2", toolCallCount=1, history=HISTORY),
    turn_end(4),
]
PAUSE = event(
    "pause.request", 2, "x#paused", "consumer-scope", questionPayload={"toolCallId": "c1", "question": "Now?"}
)
RESUMED = [
    event("pause.resume", 30, "x#resumed", "consumer-scope"),
    configured(30, "run-2"),
    event("stream.tool_end", 31, "tool-calls#3", "run-2", toolCallId="c1", result="yes"),
    event("agent.iteration_end", 31, "tool-calls#3", "run-2", toolCallCount=1),
    *model_call(31, "call-llm#4", "run-2"),
    turn_end(32, run="run-2", calls=2),
]


def minimal(events):
    return [each for each in events if each["type"].split(".")[1] in ("agent", "error")]


def recording(events, dropped=0):
    archive = {"format": "agentfootprint.recording.v1", "run": {"droppedEvents": dropped}}
    return json.dumps({**archive, "recording": {"events": events}}, indent=2)


@pytest.fixture
def log(tmp_path):
    return lambda *events, name="events.ndjson": append(tmp_path / name, *events)


def test_tokens_that_are_logged_four_times_count_once(log):
    report = read(log(*RUN), calls=1, input=100, read=50, output=10, cost=0.25, tools=1)
    assert (states(report), report["audit"]["lower_bound"]) == ([("Sow the beds", "done")], [])
    assert tool_payloads(log()) == [("sow", {"bed": 4}, "12 seeds")]


def test_a_recording_of_the_same_run_adds_nothing(log):
    archive = log(recording(RUN, dropped=3), name="run-1.json")
    assert says(read(log(*RUN), archive, calls=1, cost=0.25, tools=1), "dropped events")
    assert tool_payloads(archive) == [("sow", {"bed": 4}, "12 seeds")]


def test_the_minimal_tier_has_the_turns_sums_until_a_fuller_file_is_read(log):
    path = log(*minimal(RUN))
    report = read(path, calls=1, input=100, read=0, output=10, tools=1)
    assert list(report["by_model"]) == [MODEL]
    assert says(report, "minimal tier")
    assert tool_payloads(path) == [("sow", {"bed": 4}, "12 seeds")]
    read(path, log(recording(RUN), name="run-1.json"), calls=1, input=100, read=50, cost=0.25, tools=1)


def test_sampled_events_are_a_lower_bound(log):
    assert says(read(log(*RUN[:-1], turn_end(4, calls=3)), calls=1), "sampled")


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ({"tokensInput": 7, "tokensOutput": 3, "estimatedUsd": 0.5}, (7, 3, 0.5)),
        ({"recentInputTokens": 7, "recentOutputTokens": "3", "recentCostUsd": 0.5}, (7, 3, 0.5)),
        ({"tokensInput": 7, "recentInputTokens": 9, "estimatedUsd": 0, "recentCostUsd": 2}, (7, 0, 0)),
        ({"tokensInput": "many", "estimatedUsd": None}, (None, None, None)),
        ({}, (None, None, None)),
    ],
)
def test_a_tick_on_its_own_is_a_call_in_either_spelling_and_unknown_if_unreadable(log, figures, expected):
    path = log(*OPENING, tick("compact#5", **figures))
    read(path, calls=1, **dict(zip(("input", "output", "cost"), expected, strict=True)))
    span = explore(path)[-1][1].span
    assert (span.name, span.provider) == ("compaction", None)


def test_a_tick_with_only_running_figures_is_their_rise(log):
    running = tick("compact#5", cumulativeInputTokens=130, cumulativeCostUsd=0.75)
    read(log(*RUN[:5], running), calls=2, input=130, cost=0.75)


def test_a_stage_may_tick_for_several_calls_but_a_repeated_line_is_no_call(log):
    first, second = (tick("compact#5", tokensInput=7, cumulative={"tokensInput": total}) for total in (7, 14))
    read(log(*OPENING, first, first, second, second), calls=2, input=14)


def test_a_branch_that_fails_leaves_its_sibling_at_work(log):
    starts = [event("agent.turn_start", 0, f"{name}/seed#1") for name in ("east", "west")]
    asked, answered = model_call(0, "west/call-llm#2")
    ending = [answered, turn_end(2, "west/final/prepare-final#4"), event("composition.exit", 3, "merge#9", status="ok")]
    fatal = event("error.fatal", 1, "east/call-llm#3", error="overloaded")
    path = log(event("composition.enter", 0, "seed#0", name="beds"), *starts, asked, fatal, *ending)
    assert sorted(states(read(path, calls=1, input=100))) == [("beds", "done"), ("east", "failed"), ("west", "done")]


def test_a_tick_with_no_envelope_belongs_to_the_call_before_it(log):
    bare = {"type": "agentfootprint.cost.tick", "payload": {"tokensInput": 100, "tokensOutput": 10, "estimatedUsd": 2}}
    read(log(*RUN[:4], bare), calls=1, cost=2)


def test_googles_counts_are_taken_apart(log):
    call = model_call(0, "call-llm#1", provider="gemini", input=100, cacheRead=60, output=10, thinking=5)
    read(log(*OPENING, *call, tick(tokensInput=100, tokensOutput=10)), input=40, read=60, output=15)


def test_a_pause_blocks_and_the_run_goes_on_under_a_new_id(log):
    assert status(log(*RUN[:7], PAUSE)) == ("blocked", "Asks you: Now?")
    assert states(read(log(*RESUMED), calls=2, input=200, tools=1)) == [("Sow the beds", "done")]
    assert tool_payloads(log()) == [("sow", {"bed": 4}, "yes")]
    assert outline(log())[0] == "Sow the beds 0-2"


def test_a_resumed_run_in_the_minimal_tier_is_one_task(log):
    assert states(read(log(*minimal([*RUN[:7], PAUSE, *RESUMED])), calls=2, tools=1)) == [("Sow the beds", "done")]


def test_the_latest_progress_is_the_status_line(log):
    def progress(identity, **report):
        return event("stream.tool_progress", 2, "tool-calls#2", toolCallId=identity, payload=report)

    assert status(log(*RUN[:7], tool_start(1, identity="c2"), progress("c1")))[1] == "sow: progress report 1 · 59s"
    assert status(log(progress("c2", message="x" * 200)))[1] == f"{'x' * 120} · 59s"
    assert status(log(event("stream.tool_end", 3, "tool-calls#2", toolCallId="c2")))[1].startswith("sow: progress")
    assert status(log(event("stream.tool_end", 3, "tool-calls#2", toolCallId="c1")))[1] == "Thinking…"


def test_a_refused_tool_is_no_error_but_is_shown(log):
    refusal = event("permission.check", 1, "tool-calls#2", target="sow", result="deny", rationale="frost")
    report = read(log(*RUN[:7], refusal, *RUN[7:]), tools=1, errors=0)
    assert "Permission denied for sow: frost" in [pattern["template"] for pattern in report["patterns"]]


def test_a_fatal_error_closes_what_was_open(log):
    path = log(*OPENING, model_call(0, "call-llm#1")[0], event("error.fatal", 2, "call-llm#1", error="overloaded"))
    read(path, calls=0, unpriced=0)
    assert status(path) == ("failed", "Failed: overloaded")
    assert outline(path)[-1] == f"  {MODEL} 0-2"


def test_branches_that_interleave_and_share_ids_are_sub_agents_in_their_composition(log):
    def branch(name):
        return [
            event("agent.turn_start", 1, f"step-beds/{name}/seed#1", userPrompt="Sow"),
            *model_call(1, f"step-beds/{name}/call-llm#2"),
            tool_start(2, f"step-beds/{name}/tool-calls#3"),
            event("stream.tool_end", 3, f"step-beds/{name}/tool-calls#3", toolCallId="c1", error=name == "east"),
            turn_end(3, f"step-beds/{name}/final/prepare-final#4"),
        ]

    events = [
        event("composition.enter", 0, "seed#0", kind="Sequence", name="garden"),
        event("composition.enter", 1, "step-beds/seed#1", kind="Parallel", name="beds"),
        *(each for pair in zip(branch("east"), branch("west"), strict=True) for each in pair),
        event("composition.exit", 4, "step-beds/merge#8", status="ok", durationMs=T0 * 1000),
        event("composition.exit", 5, "finalize#9", status="ok"),
    ]
    report = read(log(*events), calls=2, tools=2, errors=1, subagents=2)
    assert sorted(states(report)) == [("east", "done"), ("garden", "done"), ("west", "done")]
    assert outline(log())[:3] == ["garden 0-5", " garden 0-5", "  beds 1-4"]
    assert {"   east 1-3", "   west 1-3"} < set(outline(log()))
    least = read(log(*minimal(events), name="minimal.ndjson"), calls=2, subagents=2)
    assert {state for _, state in states(least)} == {"done"}
