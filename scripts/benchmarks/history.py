"""`report` beside ccusage on the same history: wall time, peak memory, and whether the totals agree."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.figures import AGENTEYE, environment, show

PEER = "ccusage@20.0.24"
_PEER_KEYS = {
    "input_tokens": "inputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheCreationTokens",
    "output_tokens": "outputTokens",
}
# A small process of its own does the timing: a child's peak memory starts from its parent's.
_TIMER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def _timed(command, env):
    """Wall seconds, the peak MB of its largest process, CPU seconds, and the totals that it printed."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _TIMER, *map(str, command)], env=env, capture_output=True, check=True
    )
    return *map(float, done.stderr.split()[-3:]), json.loads(done.stdout)["totals"]


def _linked_copy(logs, scratch):
    """The same logs, and the largest transcript among them, which alone is a copy and so may be added to."""
    copy = Path(shutil.copytree(logs, scratch / "logs", copy_function=os.link))
    largest = max(copy.glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_size)
    largest.unlink()
    return copy, Path(shutil.copy2(logs / largest.relative_to(copy), largest))


def _grow(log):
    """By one more call like its last."""
    row = next(row for row in map(json.loads, log.read_bytes().splitlines()[::-1]) if row.get("type") == "assistant")
    row |= {"uuid": str(uuid.uuid4()), "requestId": f"req_{uuid.uuid4().hex}"}
    row["message"] |= {"id": f"msg_{uuid.uuid4().hex}", "content": [{"type": "text", "text": "Done."}]}
    with log.open("a") as file:
        file.write(json.dumps(row) + "\n")


def compare(history, scratch, ccusage, runs):
    """Returns ccusage's wall time."""
    if ccusage is None:
        subprocess.run(["npm", "install", "--silent", "--prefix", scratch / "peer", PEER], check=True)
        ccusage = scratch / "peer" / "node_modules" / "ccusage" / "src" / "cli.js"
    logs, growing = _linked_copy(history / "logs", scratch)
    env, data = environment(scratch, CLAUDE_CONFIG_DIR=str(logs)), scratch / ".local"
    full = [AGENTEYE, "report", logs, "--json"]
    results, size = defaultdict(list), growing.stat().st_size
    for _ in range(runs):
        os.truncate(growing, size)
        results["ccusage"].append(_timed(["node", ccusage, "claude", "daily", "--offline", "--json"], env))
        for name, command in (("by day", [*full, "--by", "day"]), ("full", full)):
            shutil.rmtree(data, ignore_errors=True)
            os.truncate(growing, size)
            results[f"first {name}"].append(_timed(command, env))
            _grow(growing)
            results[f"grown {name}"].append(_timed(command, env))
    _timed([*full, "--by", "day"], env)
    wall, memory, cpu = (
        {name: median(run[index] for run in runs) for name, runs in results.items()} for index in range(3)
    )
    megabytes, stored = (sum(path.stat().st_size for path in top.rglob("*")) / 1e6 for top in (logs, data))
    print(f"\n{megabytes:,.0f} MB of history, beside {PEER}")
    show("report --by day after a log has grown", wall["grown by day"], "s", 0.15, wall["ccusage"])
    show("full report after a log has grown", wall["grown full"], "s", 0.5, wall["ccusage"])
    show("first report --by day", wall["first by day"], "s", 1.2, wall["ccusage"])
    show("first report --by day, CPU", cpu["first by day"], "s", None, cpu["ccusage"])
    show("first report --by day, peak memory", memory["first by day"], "MB", 0.5, memory["ccusage"])
    show("first full report", wall["first full"], "s", None, wall["ccusage"])
    show("first full report, peak memory", memory["first full"], "MB")
    show("history on disk after both, without text", stored, "MB", 0.08, megabytes)
    _check(results, history / "truth.json")
    return wall["ccusage"]


def _check(results, truth_file):
    peer = results["ccusage"][0][3]
    totals, grown = (
        [run[3] for kind in ("by day", "full") for run in results[f"{when} {kind}"]] for when in ("first", "grown")
    )
    truth = json.loads(truth_file.read_text()) if truth_file.exists() else {}
    if any(each != totals[0] for each in totals) or any(totals[0][key] != value for key, value in truth.items()):
        sys.exit(f"WRONG TOTALS: {totals} against {truth}")
    if any(each["model_calls"] != totals[0]["model_calls"] + 1 for each in grown):
        sys.exit(f"WRONG TOTALS after one more call: {grown} against {totals[0]}")
    differing = [key for key, name in _PEER_KEYS.items() if totals[0][key] != peer[name]]
    print(f"totals: the same in every run{' and equal to the truth' * bool(truth)};", end=" ")
    print(f"ccusage differs in {differing}" if differing else "ccusage's tokens agree;", end=" ")
    print(f"${totals[0]['cost_usd']:,.2f} against its ${peer['totalCost']:,.2f}")
