"""What the cost and status callbacks are given."""

from typing import NamedTuple, Self


class CostTick(NamedTuple):
    """One model call as the ledger priced it, and the totals since `attach`. None is unknown, never zero."""

    task: str
    model: str | None
    provider: str | None
    # Uncached, like `total_input_tokens`.
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    total_calls: int
    total_input_tokens: int | None
    total_cache_read_tokens: int | None
    total_cache_write_tokens: int | None
    total_output_tokens: int | None
    # Of the priced calls.
    total_cost_usd: float | None
    unpriced_calls: int


class StatusLine(str):
    """The line itself, which also knows its task's name and state."""

    task: str
    state: str

    @classmethod
    def of(cls, line: str, task: str, state: str) -> Self:
        made = cls(line)
        made.task, made.state = task, state
        return made
