"""Sums as the screen writes them."""

from agenteye.engine import units
from agenteye.engine.profile.tree import Node


def node_tokens(node: Node) -> str:
    return units.UNKNOWN if node.calls and node.unmetered == node.calls else units.count(node.tokens)


def node_cost(node: Node) -> str:
    return units.dollars(node.cost_usd, node.unpriced > 0, node.cost_is_estimate)


def short_project(project: str | None) -> str:
    return (project or "").replace("\\", "/").rstrip("/").rpartition("/")[2] or project or ""


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
