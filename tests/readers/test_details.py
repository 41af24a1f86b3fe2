"""What the clients' readers tell besides the totals: tools, branches, variants, quota, names, edits and last words."""

import json
import random

import pytest
from msgspec.structs import astuple

from agenteye.engine.ingest.parser import LogParser
from agenteye.engine.model import Entry
from agenteye.engine.parsing.collector import Collector, Held
from agenteye.engine.parsing.previews import decoded, reason_in
from agenteye.engine.parsing.prompts import name_from
from agenteye.engine.redact import Redactor
from tests.readers import claude_logs as claude
from tests.readers import codex_logs as codex
from tests.readers import gemini_logs as gemini
from tests.readers.reading import read, says, states
from tests.support import T0, append, event, span


class Listening(Collector):
    def __init__(self):
        super().__init__("spans", Redactor())
        self.wants_text, self.heard = True, []

    def thought(self, span, value):
        self.heard.append(("thought", decoded(value.text if isinstance(value, Held) else value)))

    def edit(self, span, path, before, after):
        self.heard.append(("edit", path, before, after))

    def patch(self, span, path, hunks):
        self.heard.append(("patch", path, hunks))


def batch_of(*rows, out=None):
    out = out or Collector("spans", Redactor())
    parser = LogParser("/logs/a.jsonl", "a", "log", out)
    parser.feed(1, [(number, json.dumps(row).encode()) for number, row in enumerate(rows)])
    parser.flush()
    batch = out.take(1)
    assert not batch.unread
    return batch


def heard(*rows):
    batch_of(*rows, out=(out := Listening()))
    return out.heard


def spans(kind, *rows):
    return [each for each in batch_of(*rows).spans if each.kind == kind]


def task_of(*rows):
    return batch_of(*rows).tasks[0]


@pytest.fixture
def log(tmp_path):
    return lambda *rows, name="log": append(tmp_path / f"{name}.jsonl", *rows)


def merged(entries):
    by_key = {}
    for entry in entries:
        old = by_key.get(entry.key, entry)
        by_key[entry.key] = Entry(*map(max, astuple(old), astuple(entry)))
        by_key[entry.key].closed = 0  # the short cut does not say when a tool has returned
    return by_key


@pytest.mark.parametrize("seed", range(20))
def test_the_short_cut_makes_the_entries_of_the_full_path(seed):
    chance, rows, branch = random.Random(seed), [claude.prompt(0)], "main"
    for number in range(1, 30):
        usage = chance.choice([{}, {}, {}, {"speed": "fast"}, {"inference_geo": "us"}, {"service_tier": "batch"}])
        names = chance.choices(["Bash", "Read", "WebSearch", "mcp__kiln__fire", "a\x1bb"], k=chance.randint(0, 3))
        blocks = [claude.text(), *(claude.use(number * 10 + index, name) for index, name in enumerate(names))]
        rows += [claude.reply(number, number, block, usage=usage, gitBranch=branch) for block in blocks]
        branch = chance.choice([branch, branch, "glaze", "HEAD", "main"])
        for index in range(len(names)):
            extra = {"gitBranch": branch, "toolUseResult": {"searchCount": 2}}
            rows.append(claude.result(number + 0.5, number * 10 + index, error=chance.random() < 0.2, **extra))
    quick, full = (batch_of(*rows, out=Collector(depth, Redactor())).entries for depth in ("ledger", "spans"))
    assert merged(quick) == merged(full)


def test_a_model_call_knows_the_tools_that_it_asked_for():
    logs = {
        ("Bash", "Read"): [claude.reply(1, 1, claude.use(1)), claude.reply(1, 1, claude.use(2, "Read"))] * 2,
        ("exec_command",): [codex.meta(0), *codex.turn(1), codex.call(2), codex.recorded(3, 1, 10, 5)],
        ("run_shell_command",): [gemini.header(), gemini.reply(1), gemini.reply(1, gemini.call())],
        ("saw", "nail"): [
            event("start", 0, "root", kind="agent"),
            *span("model", "m", 1, 2),
            *span("tool", "saw", 2, 3),
            *span("tool", "nail", 2, 3),
        ],
    }
    assert [spans("model", *rows)[0].asked for rows in logs.values()] == list(logs)


def test_a_declined_attempt_counts_only_if_it_had_begun_to_answer(log):
    def fell_back(output):
        first = {"type": "message", "model": "claude-opus-4-6", "input_tokens": 100, "output_tokens": output}
        second = {"type": "fallback_message", "model": claude.MODEL, "input_tokens": 10, "output_tokens": 5}
        return claude.reply(1, 1, usage={"iterations": [first, second]})

    assert read(log(fell_back(7)), input=110, output=12)["by_model"]["claude-opus-4-6"]["output_tokens"] == 7
    assert says(read(log(fell_back(0), name="silent"), input=10), "declined")


@pytest.mark.parametrize("result", [{"searchCount": 2}, {"results": [{"content": []}, "words", {"content": []}]}])
def test_claudes_web_searches_are_charged(log, result):
    rows = [claude.reply(1, 1), claude.reply(2, 2, claude.use(1, "WebSearch", query="cone 6"))]
    report = read(log(*rows, claude.result(3, 1, toolUseResult=result)), calls=2, cost=0.02021)
    assert says(report, "web searches")


@pytest.mark.parametrize("with_prompts", [True, False])
def test_a_side_question_adds_only_its_own_reply(log, with_prompts):
    rows = [claude.prompt(0), claude.reply(1, 1, claude.use(1)), claude.result(2, 1), claude.reply(3, 2)]
    replay = [{**row, "requestId": f"req_again{index}"} for index, row in enumerate(rows)]
    own = [*replay, claude.prompt(4, "What is slip?"), claude.reply(5, 3, tokens=(1, 2))]
    marks = {"isSidechain": True, "agentId": "aside_question-1"}
    aside = [{**row, **marks} for row in own if with_prompts or row["type"] == "assistant"]
    read(log(*rows), log(*aside, name="aside"), calls=3, input=21, output=12, tools=1)


def test_progress_rows_count_only_without_the_sub_agents_own_file(log):
    own = [claude.reply(2, 7, claude.use(7), (3, 4)), claude.result(3, 7), claude.reply(4, 8, tokens=(3, 4))]
    data = [{"type": "agent_progress", "agentId": "a1", "message": row} for row in own[:2] * 2]
    parent = log(claude.prompt(0), claude.reply(1, 1), *(claude.row("progress", 3, data=each) for each in data))
    read(parent, calls=2, input=13, tools=1, subagents=1)
    child = log(*({**row, "agentId": "a1", "isSidechain": True} for row in own), name="child")
    read(parent, child, calls=3, input=16, tools=1, subagents=1)


def test_a_parent_works_until_its_background_agents_have_ended():
    launched = claude.result(2, 1, toolUseResult={"status": "async_launched", "agentId": "a1"})
    rows = [claude.prompt(0), claude.reply(1, 1, claude.use(1, "Agent", prompt="Stoke")), launched]
    notice = "<task-notification><task-id>a1</task-id><status>completed</status>"
    ended = claude.reply(9, 2, stop="end_turn")
    assert ((task := task_of(*rows, ended)).state, task.background) == ("working", 1)
    for told in (claude.prompt(3, notice), claude.row("queue-operation", 3, content=notice)):
        assert ((task := task_of(*rows, told, ended)).state, task.background) == ("waiting", 0)


def test_an_older_stream_of_a_fork_leaves_its_parent_out(log):
    def run(start, session, number, total):
        own = {"input_tokens": 10, "output_tokens": 5}
        rows = [
            claude.system("init", start, session),
            claude.streamed(claude.reply(start + 1, number, session=session)),
        ]
        return log(*rows, claude.summary(start + 2, total, session=session, usage=own), name=str(start))

    parent = run(0, claude.SESSION, 1, (10, 5))
    read(parent, run(10, claude.FORK, 2, (20, 10)), calls=2, input=20, output=10)
    read(parent, run(20, claude.SESSION, 3, (20, 10)), calls=2, input=20, output=10)


def test_a_stop_at_the_plans_limit_says_until_when():
    limits = {"status": "rejected", "resetsAt": T0 + 900, "rateLimitType": "five_hour"}
    refusal = claude.reply(1, 1, model="<synthetic>", isApiErrorMessage=True, quotaLimits=limits)
    full = {"primary": {"used_percent": 100, "window_minutes": 299, "resets_in_seconds": 899}}
    error = {"message": "No more", "codex_error_info": "usage_limit_exceeded"}
    rollout = [
        codex.meta(0),
        codex.line("event_msg", 1, "token_count", rate_limits=full),
        codex.complete(2, error=error),
    ]
    for batch in (batch_of(refusal), batch_of(*rollout)):
        assert (batch.tasks[0].state, batch.tasks[0].limited_until) == ("failed", T0 + 900)
        assert [astuple(quota)[2:] for quota in batch.quotas] == [(300, 100, T0 + 900, T0 + 1)]
    assert task_of(*rollout[:2], codex.complete(2, error={"message": "HTTP 500"})).limited_until == 0


def test_a_stream_gives_each_window_of_the_plan():
    windows = {
        "five_hour": {"utilization": 0.7},
        "seven_day": {"utilization": 0.24},
        "seven_day_opus": {"utilization": 1},
    }
    reading = {**claude.system(None, 1), "type": "rate_limit_event", "rate_limit_info": {"unifiedWindows": windows}}
    assert [astuple(quota)[1:4] for quota in batch_of(reading).quotas] == [
        ("claude", 300, 70),
        ("claude", 10080, 24),
        ("claude opus", 10080, 100),
    ]


def test_a_large_window_is_known_only_by_evidence():
    chosen = claude.row("attachment", 1, attachment={"type": "model", "identity": {"modelId": f"{claude.MODEL}[1m]"}})
    beta = claude.row("api-request", 1, params={"betas": ["context-1m-2025-08-07"]})
    bill = {**claude.cost_state(1), "modelUsage": {f"{claude.MODEL}[1m]": {"costUSD": 1}}}
    windows = [task_of(claude.reply(0, 1), row).context_window for row in (chosen, beta, bill, claude.cost_state(1))]
    assert windows == [1_000_000] * 3 + [None]


def test_codex_keeps_two_running_totals_apart(log):
    def counted(seconds, series, total, last):
        row = codex.counted(seconds, total, last)
        return {**row, "payload": {**row["payload"], "rate_limits": {"limit_id": series}}}

    first, second = ("a", (100, 10), (100, 10)), ("b", (40, 4), (40, 4))
    rows = [first, second, first, second, ("a", (250, 20), (150, 10)), ("b", (250, 20), (150, 10))]
    read(log(codex.meta(0), *codex.turn(1), *(counted(2 + n, *row) for n, row in enumerate(rows))), calls=3, input=290)


def test_codex_keeps_each_calls_tier_searches_and_branch():
    def tier(name):
        return codex.line("event_msg", 1, "thread_settings_applied", thread_settings={"service_tier": name})

    def web(action):
        return codex.line("response_item", 2, "web_search_call", id=f"ws_{action:>20}", action={"type": action})

    rows = [codex.meta(0, git={"branch": "weft"}), *codex.turn(1), tier("priority"), web("search"), web("open_page")]
    calls = spans("model", *rows, codex.recorded(3, 1, 10, 5), tier("default"), codex.recorded(4, 2, 10, 5))
    found = [(call.variant, call.usage.web_searches, call.branch) for call in calls]
    assert found == [("tier=priority", 1, "weft"), (None, 0, "weft")]


def test_a_shell_escape_leaves_gemini_waiting(log):
    escape = gemini.user(2, "I ran the following shell command:\n```sh\nls\n```")
    assert states(read(log(gemini.header(), gemini.user(0), gemini.reply(1), escape))) == [
        ("Count the bees", "waiting")
    ]


@pytest.mark.parametrize(
    "prompt",
    [
        "Glaze the pots\nwith care",
        "<delegation>\n <source_id>7</source_id>\n <input>Glaze the pots\nwith care</input>\n</delegation>",
        "<context file='a'>x < y</context>\n<notes>\nnone</notes>\nGlaze the pots",
        "<task>Glaze the pots</task>\n<rules>Be brief</rules>",
        '<message from="lead">\nGlaze the pots',
        "\x1b[1m\x07---\n## [Image #1] Glaze the pots\x1b[0m",
    ],
)
def test_a_name_is_the_users_own_words(prompt):
    assert name_from(prompt) == task_of(claude.prompt(0, prompt)).name == "Glaze the pots"


def test_a_sub_agent_is_named_by_its_request_and_a_helper_is_marked():
    child = task_of(codex.meta(0, parent_thread_id=codex.SIBLING, agent_nickname="Fern"), *codex.turn(1))
    assert (child.title, child.housekeeping) == ("Warp the loom", None)
    helpers = [
        codex.meta(0, parent_thread_id=codex.SIBLING, source={"subagent": {"other": "guardian"}}),
        claude.prompt(0, "Warmup", agentId="a1", isSidechain=True),
        claude.prompt(0, agentId="aprompt_suggestion-1", isSidechain=True),
    ]
    for batch in map(batch_of, helpers):
        assert batch.tasks[0].housekeeping and not any(entry.subagents for entry in batch.entries)


def test_the_last_prompt_and_the_end_of_the_last_reply_are_kept():
    thinking = claude.reply(2, 1, {"type": "thinking", "thinking": "Hm."})
    rows = [claude.prompt(0), claude.reply(1, 1, claude.text("Done. " * 200 + "\nShall I push?")), thinking]
    assert (task := task_of(*rows)).last_prompt == "Fire the kiln"
    assert task.last_reply.endswith("Done. Shall I push?") and len(task.last_reply) <= 300
    again = task_of(*rows, claude.prompt(3, "<system-reminder>Be kind</system-reminder>\nYes"))
    assert (again.last_prompt, again.last_reply) == ("Yes", "")


def test_a_call_knows_its_timeout():
    assert spans("tool", claude.reply(1, 1, claude.use(1, command="make", timeout=90000)))[0].timeout == 90
    assert spans("tool", claude.reply(1, 1, claude.use(1, command="echo '{\"timeout\": 5}'")))[0].timeout is None
    assert spans("tool", codex.meta(0), codex.call(1, command="make", timeout_ms=2500))[0].timeout == 2.5


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ({"status": 500, "error": {"type": "error", "error": {"type": "api_error", "message": "Oops"}}}, "500 Oops"),
        ({"cause": {"code": "ECONNRESET", "errno": 0}}, "ECONNRESET"),
        ({"status": 529, "message": '529 {"error": {"message": "Overloaded"}}'}, "529 Overloaded"),
        ("expected { here", "expected { here"),
        ({}, ""),
    ],
)
def test_an_api_errors_reason_is_its_innermost_message(error, reason):
    assert reason_in(error) == reason


def test_an_interrupted_call_is_the_users_doing_and_an_empty_api_error_a_broken_connection():
    batch = batch_of(
        claude.reply(1, 1, claude.use(1)),
        claude.result(2, 1, "[Request interrupted by user for tool use]", error=True),
        claude.row("system", 3, subtype="api_error", error={"cause": {}}),
    )
    assert [span.status for span in batch.spans if span.kind == "tool"] == ["denied"]
    assert [note.text for note in batch.notes] == ["API error: connection error"]


def test_claudes_thoughts_and_edits():
    hunk = {"oldStart": 3, "oldLines": 1, "newStart": 3, "newLines": 1, "lines": ["-900", "+1200"]}
    assert heard(
        claude.reply(1, 1, {"type": "thinking", "thinking": "Hotter."}),
        claude.reply(1, 1, claude.use(1, "Edit", file_path="/k/heat", old_string="9", new_string="12")),
        claude.result(2, 1, toolUseResult={"structuredPatch": [hunk]}),
        claude.reply(3, 2, claude.use(2, "Write", file_path="/k/new", content="clay\n")),
        claude.result(4, 2, toolUseResult={"type": "create", "structuredPatch": []}),
    ) == [
        ("thought", "Hotter."),
        ("edit", "/k/heat", "9", "12"),
        ("patch", "/k/heat", "@@ -3,1 +3,1 @@\n-900\n+1200\n"),
        ("edit", "/k/new", None, "clay\n"),
    ]


def test_codexs_thoughts_and_edits():
    patch = "*** Begin Patch\n*** Update File: a\n@@\n warp\n-red\n+blue\n*** Add File: b\n+new\n*** End Patch\n"
    script = f"await tools.apply_patch({json.dumps(patch)})"
    applied = {"type": "FileChange", "id": "exec-1", "changes": {"/srv/loom/b": {"type": "add", "content": "new\n"}}}
    assert heard(
        codex.meta(0),
        codex.line("response_item", 1, "reasoning", summary=[{"type": "summary_text", "text": "Blue."}]),
        codex.call(1, command=["bash", "-lc", f"apply_patch <<'EOF'\n{patch}EOF"]),
        codex.recorded(2, 1, 10, 5),
        codex.line("response_item", 3, "custom_tool_call", name="exec", call_id="c" * 20, input=script),
        codex.line("event_msg", 4, "item_completed", item=applied),
    ) == [
        ("edit", "/srv/loom/a", "warp\nred\n", "warp\nblue\n"),
        ("edit", "/srv/loom/b", None, "new\n"),
        ("thought", "Blue."),
        ("patch", "/srv/loom/b", "@@ -0,0 +1,1 @@\n+new\n"),
    ]


def test_geminis_thoughts_and_edits():
    shown = {"filePath": "/h/a", "fileDiff": "Index: a\n--- a\n+++ a\n@@ -1 +1 @@\n-3\n+4\n"}
    edit = {"name": "replace", "args": {"file_path": "a", "old_string": "3", "new_string": "4"}}
    calls = [
        gemini.call(2, **edit, resultDisplay=shown),
        gemini.call(2, **edit, id="bare"),
        gemini.call(2, **edit, id="failed", status="error"),
    ]
    reply = {**gemini.reply(1, *calls), "thoughts": [{"subject": "Bees", "description": "One more."}]}
    assert heard(gemini.header(), reply, reply) == [
        ("thought", "**Bees**\nOne more."),
        ("patch", "/h/a", "@@ -1 +1 @@\n-3\n+4\n"),
        ("edit", "a", "3", "4"),
    ]
