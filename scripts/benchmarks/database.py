"""A client's database of 100,000 messages: reading it, following it, and what that costs the client."""

import json
import resource
import subprocess
import sys
import time
import uuid
from pathlib import Path

from benchmarks.figures import AGENTEYE, environment, p95, show
from benchmarks.terminal import Terminal

sys.path.append(str(Path(__file__).parents[2]))
from tests.databases.writers import OpenCode

_TURNS_A_SESSION = 20


def fill(path, messages):
    """Returns the number of model calls. A turn is a prompt and four calls, three of which run a command."""
    turns = messages // 5
    with OpenCode(path, time.time() - 86_400 - turns * 60) as client:
        client.run("BEGIN")
        for number in range(turns):
            at, session = number * 60, f"ses_{number // _TURNS_A_SESSION:06}"
            if number % _TURNS_A_SESSION == 0:
                client.session(session, at, f"Task {number}")
            turn = client.prompt(session, at)
            for step in range(1, 31, 10):
                reply, command = client.begin(session, turn, at + step), {"command": f"make part{number}.{step}"}
                client.tool(
                    reply, at + step + 1, "bash", command, output="compiled cart.py\n" * 60, metadata={"exit": 0}
                )
                client.finish(reply, at + step + 2)
            client.finish(client.begin(session, turn, at + 40), at + 41, "The cart adds up again.")
        client.run("COMMIT")
    return turns * 4


def _report(name, path, scratch, calls, *options):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, command = used(), [AGENTEYE, "report", "--json", "--by", "day", *options, str(path)]
    answer = subprocess.run(command, env=environment(scratch), capture_output=True, check=True).stdout
    assert json.loads(answer)["totals"]["model_calls"] == calls
    show(f"report --by day, {name}, CPU", used() - before, "s")


def measure(scratch, messages=100_000):
    path = scratch / "database" / "opencode.db"
    calls = fill(path, messages)
    print(f"\nAn OpenCode database of {messages:,} messages, {path.stat().st_size / 1e6:,.0f} MB")
    _report("first read", path, scratch, calls)
    _report("unchanged", path, scratch, calls)
    with OpenCode(path, time.time()) as client:  # it gives up at once if it is made to wait
        client.turn(client.session("ses_live"), 0)
        _report("after one more turn", path, scratch, calls + 2)
        with Terminal([AGENTEYE, "watch", str(path)], environment(scratch)) as terminal:
            terminal.until("✓ 1 log")
            while terminal.cpu_percent(5) > 3:  # it is still taking in the text
                pass
            show("CPU idle, over 30 s", terminal.cpu_percent(30), "%", 1)
            delays, before = [], terminal.bytes_read()
            for number in range(30):
                at, marker = time.time() - client.base, f"mark{uuid.uuid4().hex[:8]}"
                reply = client.begin("ses_live", client.prompt("ses_live", at), at)
                call = client.tool(reply, at, "bash", {"command": "true"}, "pending")
                terminal.idle(0.3 + number % 7 * 0.03)
                began = time.perf_counter()
                client.tool(reply, at, "bash", {"command": marker}, "running", call, metadata={"output": ""})
                delays.append(terminal.until(marker, began, limit=30))
                client.tool(reply, at, "bash", {"command": marker}, identity=call, output="ok")
                client.finish(reply, at + 0.5, "Done.")
                terminal.idle(0.7)
            show("a row changed in place to paint, p95", p95(delays) * 1000, "ms", 1000)
            show("read for each turn", (terminal.bytes_read() - before) / 30e6, "MB")
            show("peak memory", terminal.megabytes(), "MB")
