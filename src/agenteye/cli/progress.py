"""A bar on a terminal's stderr, for work that turns out to take more than a second."""

import sys
import time

_DELAY_SECONDS, _EVERY_SECONDS = 1.0, 0.1
_CELLS = 24


class ProgressBar:
    """Call it with how much is done, from 0 to 1. At 1 it is wiped."""

    def __init__(self, label: str) -> None:
        self._label, self._shown = label, 0
        self._next_at = time.monotonic() + _DELAY_SECONDS if sys.stderr.isatty() else float("inf")

    def __call__(self, done: float) -> None:
        if done >= 1 and self._shown:
            self._draw("")
        elif done < 1 and time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _EVERY_SECONDS
            self._draw(f"{self._label} [{'#' * int(done * _CELLS):.<{_CELLS}}] {done:4.0%}")

    def _draw(self, line: str) -> None:
        print(f"\r{line:<{self._shown}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._shown = len(line)
