"""What the ledger's bars have in common: their measure, and a colour for each series."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from rich.segment import Segment

from agenteye.engine import units
from agenteye.engine.ledger.totals import Totals
from agenteye.engine.model import PICO
from agenteye.tui.theme import Palette

# Without colour, each series has a fill of its own.
_FILLS = "#=+o:."


class Brush:
    def __init__(self, palette: Palette, dollars: bool, ascii_only: bool) -> None:
        self.dollars, self.patterned = dollars, palette.colourless or ascii_only
        self._styles = (palette.accent, palette.model, palette.good, palette.warning, palette.tool, palette.muted)

    def amount(self, totals: Totals) -> float:
        return totals.picodollars / PICO if self.dollars else totals.tokens or 0

    def written(self, totals: Totals) -> str:
        return totals.dollars if self.dollars else units.count(totals.tokens)

    def scale_mark(self, amount: float) -> str:
        return f"${amount:,g}" if self.dollars else units.count(amount)

    def stroke(self, series: int, text: str) -> Segment:
        return Segment(_FILLS[series] * len(text) if self.patterned else text, self._styles[series])

    def cells(self, parts: Sequence[Totals], per_cell: float) -> list[int]:
        """Each part's length. They add up to the whole's, and a whole that is not nothing is never invisible."""
        amounts = [self.amount(part) for part in parts]
        if sum(amounts) <= 0:
            return [0] * len(parts)
        per_cell = min(per_cell, sum(amounts))
        return [end - start for start, end in pairwise(round(edge / per_cell) for edge in (0, *accumulate(amounts)))]
