"""Splits totals evenly between keys, so that the counts stay whole and still add up."""

from collections import defaultdict
from collections.abc import Sequence
from math import lcm
from typing import Generic, TypeVar

from msgspec.structs import astuple

from agenteye.engine.ledger.totals import Totals

K = TypeVar("K", bound=tuple[str, ...])
# These only tell whether a figure is known or estimated, which is so of any share of it.
_SIGNS = ("metered", "priced", "client_priced", "replies")


class Shares(Generic[K]):
    def __init__(self) -> None:
        # By the number of ways in which they are split.
        self._sums: defaultdict[int, defaultdict[K, Totals]] = defaultdict(lambda: defaultdict(Totals))

    def add(self, keys: Sequence[K], totals: Totals) -> None:
        """A key that is named twice gets two shares."""
        sums = self._sums[len(keys)]
        for key in keys:
            sums[key] += totals

    def rounded(self) -> dict[K, Totals]:
        """Each count is within one of the exact share. The largest remainders are rounded up."""
        if self._sums.keys() <= {1}:
            return self._sums[1]
        unit = lcm(*self._sums)
        exact: defaultdict[K, Totals] = defaultdict(Totals)
        for ways, sums in self._sums.items():
            for key, totals in sums.items():
                exact[key] += Totals(*(value * (unit // ways) for value in astuple(totals)))
        shares = {key: Totals(picodollars=totals.picodollars / unit) for key, totals in exact.items()}
        for name in set(Totals.__struct_fields__) - {"picodollars"}:
            parts = {key: divmod(getattr(totals, name), unit) for key, totals in exact.items()}
            uneven = sorted((-rest, key) for key, (_, rest) in parts.items() if rest)
            spare = len(uneven) if name in _SIGNS else -sum(rest for rest, _ in uneven) // unit
            raised = {key for _, key in uneven[:spare]}
            for key, (whole, _) in parts.items():
                setattr(shares[key], name, whole + (key in raised))
        return shares
