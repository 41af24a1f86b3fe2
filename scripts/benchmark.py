"""Runs agenteye beside ccusage and beside an empty Textual app, and prints each figure with its target.

Needs Linux, the test environment (scripts/test makes it) and, for the peer, node and npm.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import agents, conversation, database, growth, history, screen

PARTS = ("report", "screen", "live", "search", "conversation", "growth", "database", "agents")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "history", type=Path, nargs="?", help="a folder with logs/projects/ of Claude Code, and perhaps truth.json"
    )
    parser.add_argument("--generator", type=Path, help="a make_history.py that fills the folder first, if it is new")
    parser.add_argument("--mb", default="1000", help="how much history to generate")
    parser.add_argument("--ccusage", type=Path, help="its src/cli.js; default: install it with npm")
    parser.add_argument("--runs", type=int, default=5, help="interleaved runs; the median counts")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    if not options.history and not set(options.only or PARTS) <= {"growth", "database"}:
        parser.error("name a history, or use --only with growth or database")
    if options.generator and not options.history.exists():
        subprocess.run([sys.executable, options.generator, options.history, "--mb", options.mb], check=True)
    print(f"Python {platform.python_version()}, {len(os.sched_getaffinity(0))} cores, {platform.machine()}")
    with tempfile.TemporaryDirectory() as folder:
        scratch, parts = Path(folder), options.only or PARTS
        peer_seconds = None
        if "report" in parts:
            peer_seconds = history.compare(options.history.resolve(), scratch, options.ccusage, options.runs)
        if "screen" in parts:
            screen.on_history(options.history.resolve() / "logs", scratch, options.runs, peer_seconds)
        if "live" in parts:
            screen.on_live_logs(scratch)
        if "search" in parts:
            conversation.search(options.history.resolve() / "logs", scratch, options.runs)
        if "conversation" in parts:
            conversation.reading(scratch, options.runs)
        if "agents" in parts:
            agents.measure(options.history.resolve(), scratch, options.runs)
        if "growth" in parts:
            growth.measure(scratch)
        if "database" in parts:
            database.measure(scratch)


if __name__ == "__main__":
    main()
