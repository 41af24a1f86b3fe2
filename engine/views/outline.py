"""A span tree laid out as rows, so that moving and zooming in it cost the same however large it is."""

import heapq
from array import array

from agenteye.engine.profile.tree import Node, Run, Width

_GLANCED_ROWS = 1000


class Outline:
    """Rows are in the order of `Node.walk`, so a span's descendants are the rows straight after it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.nodes: list[Node] = []
        self.depths, self.parents = array("i"), array("i")
        # Tokens and dollars have no times: siblings' bars follow one another.
        self._offsets = {"tokens": array("d"), "cost": array("d")}
        pending = [(run.root, 0, -1, 0.0, 0.0)]
        while pending:
            node, depth, parent, tokens, cost = pending.pop()
            index = len(self.nodes)
            self.nodes.append(node)
            self.depths.append(depth)
            self.parents.append(parent)
            self._offsets["tokens"].append(tokens)
            self._offsets["cost"].append(cost)
            tokens, cost = tokens + node.tokens, cost + node.cost
            for child in reversed(node.children):
                tokens, cost = tokens - child.tokens, cost - child.cost
                pending.append((child, depth + 1, index, tokens, cost))
        self.sizes = array("i", [1]) * len(self.nodes)
        for index in range(len(self.nodes) - 1, 0, -1):
            self.sizes[self.parents[index]] += self.sizes[index]
        self.failures = [index for index, node in enumerate(self.nodes) if node.span.failed]
        self._indexes = {node.span.id: index for index, node in enumerate(self.nodes)}

    def index_of(self, span: str | None) -> int | None:
        return self._indexes.get(span or "")

    def extent(self, index: int, width: Width, within: int) -> tuple[float, float]:
        """Where a row's bar begins and ends, as shares of the row `within`."""
        whole = self.nodes[within].value(width)
        if not whole:
            return 0.0, 0.0
        if width == "time":
            start = self.nodes[index].start - self.nodes[within].start
        else:
            start = self._offsets[width][index] - self._offsets[width][within]
        return max(start / whole, 0.0), min((start + self.nodes[index].value(width)) / whole, 1.0)

    def path_to(self, index: int) -> list[int]:
        """From the root down."""
        path = [index]
        while self.parents[path[-1]] >= 0:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def at_a_glance(self, rows: int) -> list[int]:
        """The rows that best show a live run in little room: its agents and its latest calls, with their parents."""

        def interest(index: int) -> tuple[bool, float, int]:
            node = self.nodes[index]
            return node.open or node.span.kind == "agent", node.end, -index

        chosen = {0}
        for index in heapq.nlargest(rows, range(len(self.nodes))[-_GLANCED_ROWS:], key=interest):
            more = chosen.union(self.path_to(index))
            chosen = more if len(more) <= rows else chosen
        return sorted(chosen)

    def search(self, text: str) -> list[int]:
        wanted = text.casefold()
        return [
            index
            for index, node in enumerate(self.nodes)
            if wanted in f"{node.name} {node.span.summary or ''}".casefold()
        ]
