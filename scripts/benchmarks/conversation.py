"""`search` on a whole history, and the screen on one conversation of 10,000 messages."""

import itertools
import json
import re
import resource
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime
from statistics import median

from benchmarks.figures import AGENTEYE, environment, p95, show
from benchmarks.terminal import Terminal

MESSAGES = 10_000
_REPLY = (
    "Reply {0} has **bold** words and `code`.\n\n" + "It goes on for a while. " * 12 + "\n\n```python\nx = {0}\n```"
)


def _search(query, logs, scratch):
    """Wall seconds, CPU seconds and the hits."""

    def cpu():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began, used = time.perf_counter(), cpu()
    command = [AGENTEYE, "search", "--json", query, logs]
    done = subprocess.run(command, env=environment(scratch), capture_output=True, check=True)
    return time.perf_counter() - began, cpu() - used, json.loads(done.stdout)["hits"]


def search(logs, scratch, runs):
    print("\nSearch on that history")
    wall, cpu, hits = _search("the", logs, scratch)
    show("first search, which takes the text in", wall, "s")
    show("  its CPU", cpu, "s")
    words = Counter(word for hit in hits for word in re.findall(r"\b[a-z]{4,}\b", hit["snippet"][1:-20]))
    common, *_, rare = [word for word, _ in words.most_common()] or ["error", "test"]
    for query in ("the", rare, f"{rare} {common}", f'"the {common}"', f"{common[:2]}*", "nowhere1234"):
        walls, cpus, _ = zip(*(_search(query, logs, scratch) for _ in range(runs)), strict=True)
        show(f"search {query}", median(walls), "s", 0.4)
        show("  its CPU", median(cpus), "s")


def _write_long_conversation(path):
    clock = itertools.count(time.time() - 2 * MESSAGES)

    def row(kind, content, number, **more):
        at = next(clock)
        usage = {"input_tokens": 9, "output_tokens": 99}
        model = {"id": f"msg_{number:024}", "model": "claude-sonnet-4-6", "usage": usage} if kind == "assistant" else {}
        stamp = datetime.fromtimestamp(at, UTC).isoformat()
        fields = {"type": kind, "sessionId": "long", "uuid": f"u{at}", "timestamp": stamp, "requestId": f"r{number}"}
        return json.dumps({**fields, "message": {"content": content, **model, **more}}) + "\n"

    with path.open("w") as file:
        for turn in range(MESSAGES // 4):
            call = {"type": "tool_use", "id": f"toolu_{turn:020}", "name": "Bash", "input": {"command": f"make {turn}"}}
            file.write(row("user", f"Prompt {turn} asks for more", 0))
            file.write(row("assistant", [{"type": "text", "text": "Looking."}], 2 * turn))
            file.write(row("assistant", [call], 2 * turn))
            file.write(row("user", [{"type": "tool_result", "tool_use_id": call["id"], "content": "ok\n" * 200}], 0))
            reply = [{"type": "text", "text": _REPLY.format(turn)}]
            file.write(row("assistant", reply, 2 * turn + 1, stop_reason="end_turn"))


def reading(scratch, runs):
    print(f"\nA conversation of {MESSAGES:,} messages")
    logs, last = scratch / "long", MESSAGES // 4 - 1
    logs.mkdir()
    _write_long_conversation(logs / "long.jsonl")
    opens, wholes, keys = [], [], []
    for _ in range(runs + 1):
        with Terminal([AGENTEYE, "watch", str(logs)], environment(scratch)) as terminal:
            terminal.until("✓ 1 log")
            began = time.perf_counter()
            opens.append(terminal.press("v", f"Prompt {last} "))
            if not terminal.has_painted("10,000/10,000"):
                terminal.until("10,000/10,000")
            wholes.append(time.perf_counter() - began)
            terminal.idle(0.3)
            steps = [("g", " 1/10,000"), *(("]", f" {4 * turn + 1}/10,000") for turn in range(1, 20))]
            steps += [("G", "10,000/10,000"), *(("[", f"{4 * (last - turn) + 1:,}/") for turn in range(20))]
            steps += [("/make 1234\r", "4,939/"), ("\r", "›"), ("\r", "command: ")]
            for key, text in steps:
                keys.append(terminal.press(key, text))
                terminal.idle(0.03)
    show("open it, when its text has yet to be read", opens[0], "s", 1)
    show("  until all of it is shown", wholes[0], "s")
    show("open it again", median(opens[1:]), "s", 1)
    show("  until all of it is shown", median(wholes[1:]), "s")
    show(f"key to paint, p95 of {len(keys)}", p95(keys) * 1000, "ms", 50)
