"""Questions on the terminal."""

import os
import sys
from collections.abc import Sequence

from agenteye.engine.errors import AgenteyeError


def has_terminal() -> bool:
    return os.isatty(0) and (os.isatty(1) or os.isatty(2))


def say(message: str) -> None:
    """One safe line on stdout."""
    print(_safe(message), flush=True)


def _safe(message: str) -> str:
    from agenteye.engine.redact import Redactor

    return Redactor().line(message, 2000)


def _answer(question: str) -> str:
    print(f"{_safe(question)} ", end="", file=sys.stdout if os.isatty(1) else sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower()


def confirmed(question: str) -> bool:
    if not has_terminal():
        raise AgenteyeError("nothing was done: there is no terminal to ask on; --yes answers beforehand")
    return _answer(f"{question} [y/N]") in ("y", "yes")


def chosen(question: str, choices: Sequence[str]) -> int | None:
    for number, choice in enumerate(choices, 1):
        print(f"  {number}  {_safe(choice)}", file=sys.stdout if os.isatty(1) else sys.stderr)
    answer = _answer(f"{question} [1-{len(choices)}]")
    return int(answer) - 1 if answer in map(str, range(1, len(choices) + 1)) else None
