"""The last half hour, minute by minute: what the header's rates and sparklines are made of."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct

from agenteye.engine.changes import ChangeSet, Listener
from agenteye.engine.model import PICO
from agenteye.engine.pipeline import Engine

MINUTES = 30
BURN_MINUTES = 5
RECENT_MINUTES = 10


class _Tally(Struct, gc=False):
    picodollars: float = 0
    outcomes: int = 0
    errors: int = 0
    timed_calls: int = 0
    seconds: float = 0


class Rates(NamedTuple):
    usd_per_hour: float
    # Of calls and log lines; and the mean of model calls. Both of the last minutes, or of all if those were idle.
    error_share: float | None
    latency: float | None
    recent: bool
    spend_by_minute: list[float]
    errors_by_minute: list[float]


class RateWindow(Listener):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._minutes: defaultdict[int, _Tally] = defaultdict(_Tally)
        self._all = _Tally()

    def on_changes(self, news: ChangeSet) -> None:
        now, origin = self._engine.clock(), news.origin

        def tallies(at: float | None) -> tuple[_Tally, ...]:
            age = now - ((at or 0) - origin.clock_skew)
            if -60 < age < MINUTES * 60:
                return self._all, self._minutes[int(min(now - age, now) // 60)]
            return (self._all,)

        for change in news.ledger:
            for entry, sign in zip(change, (-1, 1), strict=True):
                for tally in tallies(entry.at) if entry and entry.cost > 0 else ():
                    tally.picodollars += sign * (entry.cost if entry else 0)
        for old, span in news.spans:
            if span.end is not None and span.kind in ("tool", "model") and not (old and old.end and old.kind):
                timed = span.kind == "model" and span.start is not None and span.start < span.end and not span.summed
                for tally in tallies(span.end):
                    tally.outcomes += 1
                    if timed:
                        tally.timed_calls, tally.seconds = (
                            tally.timed_calls + 1,
                            tally.seconds + span.end - (span.start or 0),
                        )
        for note in news.notes:
            for tally in tallies(note.at) if note.template else ():
                tally.outcomes += not note.is_failure_of_span
                tally.errors += note.level in ("error", "fatal")

    def on_tick(self, now: float) -> None:
        for minute in [minute for minute in self._minutes if minute < now // 60 - MINUTES]:
            del self._minutes[minute]

    def rates(self) -> Rates:
        now = self._engine.clock()
        this_minute = int(now // 60)
        series = [self._minutes.get(minute) or _Tally() for minute in range(this_minute - MINUTES + 1, this_minute + 1)]
        burning = series[-BURN_MINUTES:]
        # Work that began a moment ago is not averaged over minutes in which nothing ran.
        idle = (
            0
            if any(tally.picodollars for tally in series[:-BURN_MINUTES])
            else next((index for index, tally in enumerate(burning) if tally.picodollars), 0)
        )
        seconds = max((BURN_MINUTES - 1 - idle) * 60 + now % 60, 60)
        burn = max(sum(tally.picodollars for tally in burning), 0) / PICO * 3600 / seconds
        recent = any(tally.outcomes for tally in series[-RECENT_MINUTES:])
        basis = series[-RECENT_MINUTES:] if recent else [self._all]
        outcomes, timed = sum(tally.outcomes for tally in basis), sum(tally.timed_calls for tally in basis)
        return Rates(
            burn,
            min(sum(tally.errors for tally in basis) / outcomes, 1) if outcomes else None,
            sum(tally.seconds for tally in basis) / timed if timed else None,
            recent,
            [tally.picodollars for tally in series],
            [tally.errors for tally in series],
        )
