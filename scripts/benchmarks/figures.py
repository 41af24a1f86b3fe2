"""Printing a figure beside its target, and the environment that every measured program gets."""

import os
import sys
from pathlib import Path

AGENTEYE = str(Path(sys.executable).with_name("agenteye"))


def environment(scratch, **more):
    terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    confined = {"HOME": str(scratch), "AGENTEYE_UNDER_PID": str(os.getpid())}  # it sees none of the machine's agents
    return {"PATH": os.environ["PATH"], "TZ": "UTC", **confined, **terminal, **more}


def p95(values):
    return sorted(values)[int(0.95 * (len(values) - 1) + 0.5)]


def show(name, value, unit, target=None, peer=None):
    """With a `peer`, the target is a ratio to it."""
    judged = value / peer if peer else value
    ratio = f"  {judged:.2f}× of {peer:.4g}" if peer else ""
    verdict = (
        "" if target is None else f"  target {target}{'×' if peer else ''}: {'met' if judged <= target else 'MISSED'}"
    )
    print(f"{name:<48}{value:>8.4g} {unit:<3}{ratio}{verdict}", flush=True)
