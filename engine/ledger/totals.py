"""Sums of ledger entries, which know what they do not know."""

from operator import add, sub

from msgspec import Struct
from msgspec.structs import astuple

from agenteye.engine import units
from agenteye.engine.model import PICO, Entry


class Totals(Struct, array_like=True, gc=False):
    model_calls: int = 0
    metered: int = 0
    priced: int = 0
    unpriced_calls: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    picodollars: float = 0.0
    tool_calls: int = 0
    tool_errors: int = 0
    subagents: int = 0
    # Entries that are charged at their client's own figure; and those too with rounded figures or an assumed rate.
    client_priced: int = 0
    estimated: int = 0
    # Model calls that have ended.
    replies: int = 0

    def add(self, entry: Entry, sign: int = 1) -> None:
        if entry.calls or entry.metered or entry.cost >= 0:
            self.model_calls += sign * entry.calls
            self.replies += sign * entry.calls * entry.closed
            self.metered += sign * entry.metered
            self.input += sign * entry.input
            self.cache_read += sign * entry.cache_read
            self.cache_write += sign * entry.cache_write
            self.cache_write_1h += sign * entry.cache_write_1h
            self.output += sign * entry.output
            self.estimated += sign * (entry.estimated | entry.rate_assumed | entry.client_priced)
            if entry.cost >= 0:
                self.priced += sign
                self.client_priced += sign * entry.client_priced
                self.picodollars += sign * entry.cost
            else:
                self.unpriced_calls += sign * entry.calls * entry.closed
        if entry.tools:
            self.tool_calls += sign * entry.tools
            self.tool_errors += sign * entry.tools * entry.failed
        if entry.subagents:
            self.subagents += sign * entry.subagents

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(*map(sub, astuple(self), astuple(other)))

    @property
    def cost_usd(self) -> float | None:
        """Of the priced calls; None if there are calls or tokens and none is priced."""
        return None if (self._has_calls or self.tokens) and not self.priced else round(self.picodollars / PICO, 10)

    @property
    def tokens(self) -> int | None:
        """None if there are calls and none reports usage."""
        if self._has_calls and not self.metered:
            return None
        return self.input + self.cache_read + self.cache_write + self.output

    @property
    def _has_calls(self) -> bool:
        """A share of one reply may have been rounded down to no call."""
        return bool(self.model_calls or self.replies)

    @property
    def is_estimate(self) -> bool:
        """Some of it rests on a client's own price, on rounded counts or on an assumed rate."""
        return self.estimated > 0 or self.client_priced > 0

    @property
    def dollars(self) -> str:
        """The cost with its marks."""
        return units.dollars(self.cost_usd, self.unpriced_calls > 0, self.is_estimate)

    def call_keys(self) -> dict[str, int | float | None]:
        """The call, token and cost keys of the JSON output."""
        kinds = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
        tokens = {f"{kind}_tokens": None if self.tokens is None else getattr(self, kind) for kind in kinds}
        priced = {"cost_usd": self.cost_usd, "unpriced_calls": self.unpriced_calls}
        return {"model_calls": self.model_calls, **tokens, **priced, "estimated_calls": self.estimated}

    def all_keys(self) -> dict[str, int | float | None]:
        tools = {"tool_calls": self.tool_calls, "tool_errors": self.tool_errors, "subagents": self.subagents}
        return {**self.call_keys(), **tools}
