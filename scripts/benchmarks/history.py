"""`report` beside ccusage on the same history: wall time, peak memory, and whether the totals agree."""

import json
import shutil
import subprocess
import sys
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


def compare(history, scratch, ccusage, runs):
    if ccusage is None:
        subprocess.run(["npm", "install", "--silent", "--prefix", scratch / "peer", PEER], check=True)
        ccusage = scratch / "peer" / "node_modules" / "ccusage" / "src" / "cli.js"
    logs = history / "logs"
    env = environment(scratch, CLAUDE_CONFIG_DIR=str(logs))
    ours = [AGENTEYE, "report", logs, "--json"]
    steps = {
        "ccusage": (["node", ccusage, "claude", "daily", "--offline", "--json"], False),
        "cold": ([*ours, "--by", "day"], True),
        "warm": ([*ours, "--by", "day"], False),
        # Another question about the same files is not remembered whole, just as when one of them has grown.
        "changed": ([*ours, "--by", "day", "--until", "2199-01-01"], False),
        "full": (ours, True),
    }
    results = {name: [] for name in steps}
    for _ in range(runs):
        for name, (command, cold) in steps.items():
            if cold:
                shutil.rmtree(scratch / ".cache", ignore_errors=True)
            results[name].append(_timed(command, env))
    wall, memory, cpu = (
        {name: median(run[index] for run in runs) for name, runs in results.items()} for index in range(3)
    )
    print(f"\n{sum(path.stat().st_size for path in logs.rglob('*.jsonl')) / 1e6:,.0f} MB of history, beside {PEER}")
    show("cold report --by day, wall", wall["cold"], "s", 1.0, wall["ccusage"])
    show("cold report --by day, CPU", cpu["cold"], "s", None, cpu["ccusage"])
    show("warm, wall", wall["warm"], "s", 0.15, wall["ccusage"])
    show("warm but summed afresh, wall", wall["changed"], "s", None, wall["ccusage"])
    show("cold report --by day, peak memory", memory["cold"], "MB", 0.6, memory["ccusage"])
    show("cold full report, wall", wall["full"], "s", 3, wall["ccusage"])
    show("cold full report, peak memory", memory["full"], "MB")
    _check(results, history / "truth.json")


def _check(results, truth_file):
    peer = results.pop("ccusage")[0][3]
    totals = [run[3] for runs in results.values() for run in runs]
    truth = json.loads(truth_file.read_text()) if truth_file.exists() else {}
    if any(each != totals[0] for each in totals) or any(totals[0][key] != value for key, value in truth.items()):
        sys.exit(f"WRONG TOTALS: {totals} against {truth}")
    differing = [key for key, name in _PEER_KEYS.items() if totals[0][key] != peer[name]]
    print(f"totals: the same in every run{' and equal to the truth' * bool(truth)};", end=" ")
    print(f"ccusage differs in {differing}" if differing else "ccusage's tokens agree;", end=" ")
    print(f"${totals[0]['cost_usd']:,.2f} against its ${peer['totalCost']:,.2f}")
