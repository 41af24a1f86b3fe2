"""What the guard adds to a tool call, and how long `status` takes once the history is current."""

import json
import os
import resource
import statistics
import subprocess
import time

from benchmarks.figures import AGENTEYE, environment, show

LOG_MB = 50


def timed(command, runs, env, given=b""):
    """The median wall and CPU time in milliseconds."""
    times = []
    for _ in range(runs):
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, input=given, env=env, stdout=subprocess.DEVNULL, check=True)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append((wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))
    return [1000 * statistics.median(each) for each in zip(*times, strict=True)]


def measure(history, scratch, runs):
    home = scratch / "agents"
    (home / ".claude").mkdir(parents=True)
    env = environment(home, AGENTEYE_UNDER_PID=str(os.getpid()))
    guard(history, home, env, runs)
    (home / ".claude/projects").symlink_to(history / "logs/projects")
    timed([AGENTEYE, "status"], 1, env)
    report("status, history current", *timed([AGENTEYE, "status"], 3 * runs, env), 200)


def guard(history, home, env, runs):
    """The installed command itself, on the history's largest log repeated."""
    largest = max((history / "logs/projects").glob("*/*.jsonl"), key=lambda path: path.stat().st_size)
    log, content = home / "long" / largest.name, largest.read_bytes()
    log.parent.mkdir()
    log.write_bytes(content * (LOG_MB * 10**6 // len(content) + 1))
    subprocess.run([AGENTEYE, "hooks", "install", "--yes"], env=env, stdout=subprocess.DEVNULL, check=True)
    (group,) = json.loads((home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    hook = ["sh", "-c", group["hooks"][0]["command"]]
    call = {"session_id": log.stem, "transcript_path": str(log), "tool_input": {"command": "make it anew"}}
    given = json.dumps(call).encode()
    report(f"guard, a {LOG_MB} MB log", *timed(hook, 3 * runs, env, given), 150)
    # A call with no words might repeat any other, so the log's end is parsed.
    report(
        "guard, a call that may repeat",
        *timed(hook, 3 * runs, env, json.dumps(call | {"tool_input": {}}).encode()),
        150,
    )
    (config := home / ".config/agenteye/config.toml").parent.mkdir(parents=True)
    config.write_text("[budget]\ntask = 1e6\nday = 1e6\n")
    timed(hook, 1, env, given)  # in real use the prompt's hook has read the ledger
    report("guard, with budgets", *timed(hook, 3 * runs, env, given), 150)
    config.unlink()


def report(name, wall, cpu, target):
    show(name, wall, "ms", target)
    show("  of which CPU", cpu, "ms")
