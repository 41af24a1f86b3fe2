"""Whether a budget is spent. The ledger decides; a tool call waits for it only when the budget seems to be."""

import contextlib
import os
import time

import msgspec
from msgspec import Struct

from agenteye.engine import units
from agenteye.engine.config import Config, cache_folder
from agenteye.engine.ledger.prices import Prices
from agenteye.engine.model import PICO, Batch, key_of
from agenteye.engine.probing.hooks import Call
from agenteye.engine.timestamps import day_of

# What other agents spend reaches the figures this late.
_FRESH_SECONDS = 10
_KEPT_SECONDS = 2 * 86400


class Figures(Struct):
    """The ledger's, at one moment."""

    at: float
    task_usd: float
    day_usd: float


def spent_budget(call: Call, tail: Batch | None, config: Config) -> str | None:
    """`tail` is None before a prompt, which can wait for the ledger."""
    path, now = os.path.join(cache_folder(), "guard", f"{key_of(call.session):x}.json"), time.time()
    figures = _recalled(path) if tail else None
    if tail and figures and figures.at <= now and day_of(figures.at, config.zone) == day_of(now, config.zone):
        since = _cost_since(figures.at, tail, config)
        if not _verdict(Figures(now, figures.task_usd + since, figures.day_usd + since), config):
            if now - os.stat(path).st_mtime > _FRESH_SECONDS:
                os.utime(path)  # so that calls made together start one reading
                _in_background(path, call, config)
            return None
    return _verdict(_renewed(path, call, config), config)


def _verdict(figures: Figures, config: Config) -> str | None:
    budget = config.budget
    for spent, limit, name in ((figures.task_usd, budget.task, "task's"), (figures.day_usd, budget.day, "day's")):
        if limit is not None and spent > limit:
            return f"{units.dollars(spent)} spent, over the {name} budget of {units.dollars(limit)}"
    return None


def _cost_since(at: float, tail: Batch, config: Config) -> float:
    entries, prices = [entry for entry in tail.entries if entry.calls and entry.at > at], Prices(config)
    for entry in entries:
        prices.charge(entry)
    return sum(max(entry.cost, 0) for entry in entries) / PICO


def _recalled(path: str) -> Figures | None:
    try:
        with open(path, "rb") as file:
            return msgspec.json.decode(file.read(1000), type=Figures)
    except (OSError, ValueError):
        return None


def _renewed(path: str, call: Call, config: Config) -> Figures:
    from agenteye.engine.guard.ledger import read_ledger

    # A record is written a moment after its time. To count one twice only sends us here sooner.
    at = time.time() - 2
    figures, folder = Figures(at, *read_ledger(call, config)), os.path.dirname(path)
    with contextlib.suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(f"{path}.{os.getpid()}", "wb") as file:
            file.write(msgspec.json.encode(figures))
        os.replace(file.name, path)
        for entry in os.scandir(folder):
            if entry.stat().st_mtime < at - _KEPT_SECONDS:
                os.remove(entry.path)
    return figures


def _in_background(path: str, call: Call, config: Config) -> None:
    """The child lets go of the hook's pipes, which the client waits on."""
    if os.fork():
        return
    try:
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        os.closerange(3, 256)
        os.nice(10)
        _renewed(path, call, config)
    finally:
        os._exit(0)
