"""Logs of every format with secrets, escape codes and markup planted in each field in turn."""

import json
import random
import string
from pathlib import Path

# It may be shown, but only as the text that it is.
MARKUP = "[/b][link=x]<script>x</script>"
ESCAPES = ["\x1b]0;pwn\x07", "\x1b[31;41;5m", "\x1b[9;9;9H", "\x9b7m", "\u202e"]
WHEN = "2026-03-20T10:00:00Z"
_MS = 1_774_000_800_000


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length - 1)) + "7"


def _poison():
    """The planted text, short enough to fit in a label whole, and the secrets in it."""
    key, token, password = made_up(24), made_up(22), made_up(9)
    title, colour, move, eight_bit, reverse = ESCAPES
    text = f" {move}{'-'.join(['sk', key])} {MARKUP}{title}{eight_bit}{reverse} gh{colour}p_{token}\npass" + "word="
    return text + password, [key[:12], token[:12], password]


# "§" stands for the number of the copy, so that no two copies share an id.
def _claude():
    usage = {"input_tokens": 9, "output_tokens": 3}
    asked = {"type": "tool_use", "id": "t§", "name": "Edit", "input": {"file_path": "a.py", "other": "x"}}
    failed = {"type": "tool_result", "tool_use_id": "t§", "is_error": True, "content": "error: boom"}
    reply = {"id": "m§", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    messages = [
        {"type": "user", "message": {"role": "user", "content": "fix it"}},
        {"type": "assistant", "message": reply | {"content": [{"type": "text", "text": "on it"}, asked]}},
        {"type": "user", "message": {"role": "user", "content": [failed]}},
    ]
    row = {"sessionId": "s§", "parentUuid": None, "timestamp": WHEN, "cwd": "/shop"}
    transcript = [row | {"uuid": f"u{n}-§"} | message for n, message in enumerate(messages)]
    stream = [
        {"type": "system", "subtype": "init", "model": "claude-sonnet-4-5", "cwd": "/shop", "tools": []},
        *({"parent_tool_use_id": None} | message for message in messages[1:]),
        {"type": "result", "subtype": "error_during_execution", "is_error": True, "result": "gave up", "num_turns": 1},
    ]
    return {"claude": transcript, "claude-stream": [{"session_id": "s§", "uuid": "u§"} | each for each in stream]}


def _codex():
    usage = {"input_tokens": 9, "output_tokens": 3, "total_tokens": 12}
    rollout = [
        ("session_meta", {"id": "c§", "timestamp": WHEN, "cwd": "/shop", "model_provider": "openai"}),
        ("turn_context", {"model": "gpt-5", "cwd": "/shop"}),
        ("event_msg", {"type": "user_message", "message": "fix it"}),
        ("response_item", {"type": "function_call", "call_id": "k§", "name": "shell", "arguments": '{"cmd":"ls"}'}),
        ("event_msg", {"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}}),
        ("response_item", {"type": "function_call_output", "call_id": "k§", "output": "Exit code: 1\nOutput:\nboom"}),
        ("event_msg", {"type": "error", "message": "gave up"}),
    ]
    command = {"id": "i", "type": "command_execution", "command": "ls", "aggregated_output": "boom", "exit_code": 1}
    stream = [
        {"type": "thread.started", "thread_id": "c§"},
        {"type": "turn.started"},
        {"type": "item.completed", "item": command | {"status": "failed"}},
        {"type": "turn.failed", "error": {"message": "gave up"}},
    ]
    return {
        "codex": [{"timestamp": WHEN, "type": kind, "payload": body} for kind, body in rollout],
        "codex-stream": stream,
    }


def _gemini():
    call = {"id": "t§", "name": "read_file", "args": {"path": "a.py"}, "status": "error", "resultDisplay": "boom"}
    reply = {"type": "gemini", "content": "on it", "model": "gemini-2.5-pro", "tokens": {"input": 9, "output": 3}}
    chat = [
        {"sessionId": "g§", "projectHash": "e828", "startTime": WHEN, "lastUpdated": WHEN, "kind": "main"},
        {"id": "u§", "timestamp": WHEN, "type": "user", "content": [{"text": "fix it"}]},
        {"id": "m§", "timestamp": WHEN, **reply, "toolCalls": [call]},
    ]
    stream = [
        {"type": "init", "session_id": "g§", "model": "gemini-2.5-pro"},
        {"type": "message", "role": "assistant", "content": "on it", "delta": True},
        {"type": "tool_use", "tool_name": "read_file", "tool_id": "t§", "parameters": {"path": "a.py"}},
        {"type": "tool_result", "tool_id": "t§", "status": "error", "error": {"message": "boom"}},
    ]
    return {"gemini": chat, "gemini-stream": [each | {"timestamp": WHEN} for each in stream]}


def _ours():
    figures = {"model": "gpt-4o", "provider": "openai", "usage": {"input_tokens": 9}}
    events = [
        {"type": "start", "id": "a", "kind": "agent", "name": "support", "paths": ["src/**"], "input": "fix it"},
        {"type": "start", "id": "m", "parent": "a", "kind": "model", "name": "plan"},
        {"type": "end", "id": "m", "output": "on it", **figures},
        {"type": "start", "id": "t", "parent": "a", "kind": "tool", "name": "edit", "input": {"path": "a.py"}},
        {"type": "end", "id": "t", "status": "error", "error": "boom", "output": {"lines": ["x"]}},
        {"type": "state", "from": "planning", "to": "acting"},
        {"type": "log", "level": "fatal", "message": "doom"},
    ]
    events = [{"agenteye": 1, "ts": WHEN, "run": "r§"} | each for each in events]
    facts = {"name": "support", "project": "/shop", "state": "failed", "detail": "doom", "last_at": _MS / 1000}
    recorded = {"task": "r§", "key": "1§", "stand_in": "g", "writes": ["a.py"], "source": "app", "lower_bound": ["why"]}
    recording = [each | {"recorded": recorded} for each in events]
    recording.append(events[-1] | {"type": "audit", "recorded": recorded | {"facts": facts}})
    return {"agenteye": events, "recording": recording}


def _opentelemetry():
    def span(number, parent, operation, **attributes):
        context = {"trace_id": "0x§", "span_id": f"0x{number}"}
        named = {f"gen_ai.{name.replace('_', '.')}": value for name, value in attributes.items()}
        return {
            **{"name": operation, "context": context, "parent_id": parent, "start_time": WHEN, "end_time": WHEN},
            "status": {"status_code": "ERROR", "description": "boom"},
            "attributes": {"gen_ai.operation.name": operation, **named},
            "resource": {"attributes": {"service.name": "shop"}},
        }

    return {
        "opentelemetry": [
            span(2, "0x1", "chat", request_model="gpt-4o", provider_name="openai", response_id="x§"),
            span(3, "0x1", "execute_tool", tool_name="edit", tool_call_arguments="a.py", tool_call_result="no"),
            span(1, None, "invoke_agent", agent_name="support"),
        ]
    }


def _others():
    def said(role, **block):
        return {"kind": "message", "message": {"role": role, "content": [block]}}

    attempt = {"ordinal": 0, "settlement": "ok", "latency_ms": 1, "usage": {"input_tokens": 9, "output_tokens": 3}}
    vak = [
        {"kind": "header", "session_id": "v§", "created_at": WHEN, "cwd": "/shop", "agent": {"id": "vak"}},
        said("user", type="text", text="fix it"),
        {"kind": "receipt", "purpose": "execute", "provider": "anthropic", "model": "m", "attempts": [attempt]},
        said("assistant", type="tool_use", id="t§", name="bash", input={"command": "ls"}),
        said("user", type="tool_result", tool_use_id="t§", is_error=True, content="boom"),
    ]
    selfware = [
        {"event_type": "session_start", "details": {"cwd": "/shop", "model": "qwen3-coder"}},
        {"event_type": "task_start", "task_id": "k§", "input": "fix it"},
        {"event_type": "tool_call", "tool_name": "shell_exec", "arguments": "ls", "result": "boom", "success": False},
    ]
    footprints = [
        ("agent.turn_start", {"turnIndex": 0, "userPrompt": "fix it"}),
        ("stream.llm_start", {"iteration": 1, "provider": "mock", "model": "m"}),
        ("stream.llm_end", {"iteration": 1, "content": "on it", "usage": {"input": 9, "output": 3}}),
        ("stream.tool_start", {"toolName": "search", "toolCallId": "t§", "args": {"query": "q"}}),
        ("stream.tool_end", {"toolCallId": "t§", "result": "boom", "error": True}),
    ]
    meta = {"wallClockMs": _MS, "runId": "f§", "runtimeStageId": "call#1", "compositionPath": ["Agent:helper"]}
    return {
        "vak": [{"id": f"e{n}-§", "ts": WHEN, "prev_hash": "0"} | each for n, each in enumerate(vak)],
        "selfware": [{"timestamp": WHEN, "session_id": "w§"} | each for each in selfware],
        "agentfootprint": [
            {"type": f"agentfootprint.{kind}", "payload": body, "meta": meta} for kind, body in footprints
        ],
        "plain": [{"time": WHEN, "level": "fatal", "logger": "app", "message": "doom §"}],
    }


SAMPLES = _claude() | _codex() | _gemini() | _ours() | _opentelemetry() | _others()


def fields_of(value, name=None):
    """The names under which a JSON value holds text."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in fields_of(item, key)}
    if isinstance(value, list):
        return {found for item in value for found in fields_of(item, name)}
    return {name} if isinstance(value, str) else set()


def planted(value, field, poison, name=None):
    """With the poison added to the text under one name, and as a key beside it."""
    if isinstance(value, dict):
        extra = {poison: poison} if field in value else {}
        return extra | {key: planted(item, field, poison, key) for key, item in value.items()}
    if isinstance(value, list):
        return [planted(item, field, poison, name) for item in value]
    return value + poison if isinstance(value, str) and name == field else value


def write_hostile_logs(folder):
    """Returns the strings that must never appear. One file for each format and field, and some that are not JSON."""
    folder, (poison, secrets) = Path(folder), _poison()
    folder.mkdir(parents=True, exist_ok=True)
    copies = [(name, field) for name, records in SAMPLES.items() for field in sorted(fields_of(records))]
    for number, (name, field) in enumerate(copies):
        lines = (json.dumps(record, ensure_ascii=False) for record in planted(SAMPLES[name], field, poison))
        (folder / f"{name}.{number}.jsonl").write_text("\n".join(lines).replace("§", str(number)) + "\n", "utf-8")
    one_line = poison.replace("\n", " ")
    texts = {
        "text.log": f"{WHEN} FATAL {one_line}\n  at {one_line}\nKeyError: {one_line}\n",
        "selfware.log": f'{WHEN}  WARN tool.execute{{tool_name="{one_line}"}}: selfware::agent: {one_line}\n',
        "torn.jsonl": json.dumps(SAMPLES["agenteye"][0]) + f'\n{{"agenteye":1,"type":"{one_line}\n{one_line}\n',
        f"{one_line.replace('/', '')}.log": f"{WHEN} FATAL a hostile name\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    return secrets + ESCAPES
