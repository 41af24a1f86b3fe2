"""Made-up agents that write our own events: a fan-out, and a run worth diagnosing."""

import itertools
import random

from agenteye.engine.demo.script import HAIKU, OPUS, SONNET, Record, Script


class _Agent:
    """Writes one agent's events in our own format, moving its own clock on as it works."""

    _ids = itertools.count()

    def __init__(self, script: Script, run: str, model: str, at: float) -> None:
        self._script, self._run, self._model, self.at = script, run, model, at
        self._open: list[str] = []
        self._context, self._unread = 0, 14_000
        self._random = random.Random(f"{run} {at}")

    def _emit(self, kind: str, /, **fields: object) -> None:
        event = {"agenteye": 1, "type": kind, "ts": self._script.time_of(self.at), "run": self._run, **fields}
        self._script.write(f"demo/runs/{self._run}.jsonl", self.at, event)

    def begin(self, kind: str, name: str, **fields: object) -> "_Agent":
        identity = f"{kind}-{next(self._ids)}"
        self._emit("start", id=identity, parent=self._open[-1] if self._open else None, kind=kind, name=name, **fields)
        self._open.append(identity)
        return self

    def end(self, seconds: float = 0, **fields: object) -> None:
        self.at += seconds
        self._emit("end", id=self._open.pop(), **fields)

    def child(self, name: str, model: str, paths: list[str], delay: float) -> "_Agent":
        child = _Agent(self._script, self._run, model, self.at + delay)
        child._open = self._open[-1:]
        return child.begin("agent", name, paths=paths)

    def think(self, name: str, seconds: float, says: str) -> None:
        output = self._random.randint(150, 900)
        usage = {"input_tokens": 6, "cache_read_tokens": self._context, "cache_write_tokens": self._unread}
        self.begin("model", name).end(seconds, model=self._model, output=says, usage={**usage, "output_tokens": output})
        self._context, self._unread = self._context + self._unread, output

    def call(self, tool: str, arguments: Record, seconds: float, result: object, tokens: int = 400) -> None:
        self.begin("tool", tool, input=arguments).end(seconds, output=result, result_tokens=tokens)
        self._unread += tokens

    def state(self, before: str, after: str) -> None:
        self._emit("state", id=self._open[0], **{"from": before, "to": after})


def write_traced(script: Script) -> None:
    _wasteful(_Agent(script, "triage", "gpt-4o", -150))
    _fan_out(_Agent(script, "checkout", OPUS, -8))


def _wasteful(agent: _Agent) -> None:
    tickets = [{"id": f"T-{700 + n}", "body": f"Order {9000 + 7 * n} arrived late. " * 25} for n in range(60)]
    agent.begin("agent", "Triage tickets (press d)", input="Answer the three newest support tickets")
    agent.think("plan", 1.4, "Fetch the tickets.")
    agent.call("fetch_tickets", {"limit": 60}, 3.1, tickets, tokens=16_000)
    agent.begin("step", "summarise")
    for number in range(3):
        agent.think(f"summarise ticket {number + 1}", 2.9, f"T-{700 + number} is about a late delivery.")
    agent.end()
    agent.begin("step", "look up")
    agent.call("get_stock_levels", {"warehouse": "north"}, 1.6, {"shelves": "full"})
    agent.call("get_courier_status", {"region": "east"}, 1.9, {"delays": "weather"})
    agent.call("get_refund_policy", {"market": "retail"}, 1.3, {"window": "thirty days"})
    agent.end()
    agent.think("draft replies", 2.2, "Three replies are drafted.")
    agent.end()


def _fan_out(lead: _Agent) -> None:
    lead.begin("agent", "Rework the checkout", input="Split checkout into cart, tax and payment modules")
    lead.state("start", "planning")
    lead.think("plan", 2.5, "Three parts; the tests wait for the cart.")
    lead.call("Grep", {"pattern": "def checkout"}, 0.4, "shop/checkout.py:14")
    lead.think("dispatch", 3.0, "Starting helpers.")
    lead.state("planning", "delegating")
    for wave in (
        (("cart", SONNET, "shop/cart", 3), ("tax", HAIKU, "shop/tax", 2), ("payments", SONNET, "shop/pay", 5)),
        (("cart tests", HAIKU, "shop/cart", 6),),
    ):
        helpers = [
            (lead.child(name, model, [f"{folder}/**"], 0.1 * n), folder, steps)
            for n, (name, model, folder, steps) in enumerate(wave)
        ]
        for helper, folder, steps in helpers:
            for step in range(steps):
                helper.think("edit", 1.7 + 0.3 * steps, f"Moving part {step + 1}.")
                edit = {"old_string": "from shop.checkout import total\n", "new_string": "from .totals import total\n"}
                helper.call("Edit", {"file_path": f"{folder}/part{step + 1}.py", **edit}, 0.5, "ok")
                helper.call("Bash", {"command": f"pytest {folder} -k part{step + 1}"}, 2.6, f"{step + 4} passed")
            helper.end()
        lead.at = max(helper.at for helper, _, _ in helpers) + 0.2
    lead.state("delegating", "reviewing")
    lead.think("review", 4.0, "All four parts are in place.")
    lead.end()
