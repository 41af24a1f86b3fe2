"""The CPU time of each awkward shape of log at a size N and at 10N. Linear work takes at most ten times as long."""

import gzip
import json
import resource
import subprocess
import time

import zstandard

from benchmarks import shapes
from benchmarks.figures import AGENTEYE, environment, show
from benchmarks.terminal import Terminal

# Above ten, for the noise of a single run.
TARGET = 12
PACKERS = {"": bytes, ".gz": lambda data: gzip.compress(data, 1), ".zst": zstandard.compress}
# The command, N, the events, and how the file is saved.
CASES = {
    "claims, apart": ("report", 200, lambda n: shapes.crowd(n, "src/m{}/**"), ""),
    "claims, apart by their ends": ("report", 200, lambda n: shapes.crowd(n, "**/m{}.py"), ""),
    "claims, all on one path": ("report", 200, lambda n: shapes.crowd(n, "src/**"), ""),
    "claims, one after another": ("report", 200, lambda n: shapes.crowd(n, "src/**", apart=6), ""),
    "edits, all of one file": ("report", 200, shapes.editors, ""),
    "chain of agents": ("report", 200, shapes.chain, ""),
    "chain, logged backwards": ("report", 200, lambda n: list(shapes.chain(n))[::-1], ""),
    "chain, never ended": ("report", 200, lambda n: shapes.chain(n, ended=False), ""),
    "chain, with claims": ("report", 200, lambda n: shapes.chain(n, paths=["src/**"]), ""),
    "chain, scan": ("scan", 200, shapes.chain, ""),
    "chain, H on the screen": ("watch", 200, shapes.chain, ""),
    "runs in gzip, scan": ("scan", 100, shapes.runs, ".gz"),
    "runs in zstd, scan": ("scan", 100, shapes.runs, ".zst"),
    "kilobytes in one result, scan": ("scan", 190, shapes.one_result, ""),
    "kilobytes in a huge result, scan": ("scan", 5600, shapes.one_result, ""),
}


def measure(scratch, wanted=""):
    for name, (command, size, events, suffix) in CASES.items():
        if wanted in name:
            small, large = (_cost(command, events(count), suffix, scratch) for count in (size, 10 * size))
            show(f"{name}, {size:,} to {10 * size:,}", large, "s", TARGET, small)


def _cost(command, events, suffix, scratch):
    log = scratch / f"shape.jsonl{suffix}"
    log.write_bytes(PACKERS[suffix]("".join(json.dumps(event) + "\n" for event in events).encode()))
    words, before = [AGENTEYE, command, log, "--no-cache"], _children_seconds()
    if command == "watch":
        _open_history(words, scratch)
    else:
        subprocess.run(words, env=environment(scratch), stdout=subprocess.DEVNULL, check=True)
    return _children_seconds() - before


def _open_history(words, scratch):
    with Terminal(words, environment(scratch)) as terminal:
        terminal.until("n1")
        for keys in ("", "H"):
            terminal.press(keys, "")
            deadline = time.monotonic() + 120
            while terminal.cpu_percent(1) > 15 and time.monotonic() < deadline:
                pass


def _children_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
