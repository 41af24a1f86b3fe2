"""The closing sums of Claude Code's headless stream, which hold what its single replies leave out."""

import re

from msgspec import Struct
from msgspec.structs import astuple

from agenteye.engine.bounded import Recent
from agenteye.engine.model import RunningTotal, Usage, scoped
from agenteye.engine.parsing.agent_cursor import AgentCursor
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.reader import Count
from agenteye.engine.readers.claude.messages import transcript_group

_DECORATION = re.compile(r"^.*anthropic[./]|[-@]\d{8}|-v\d+(?::\d+)?$|\[\w+\]$")
_MAX_MODELS = 50


class ModelUsage(Struct, gc=False):
    """In the order of `Usage`."""

    inputTokens: Count = None
    cacheReadInputTokens: Count = None
    cacheCreationInputTokens: Count = None
    cacheCreationEphemeral1hInputTokens: Count = None
    outputTokens: Count = None
    webSearchRequests: Count = None


class _Tally(Recent[str, Usage]):
    """By model. A count may be negative: a call may be shown before the sum that holds it."""

    def __init__(self) -> None:
        super().__init__(_MAX_MODELS)

    def add(self, model: str, usage: Usage, sign: int = 1) -> None:
        pairs = zip(astuple(self.get(model, Usage())), astuple(usage), strict=True)
        self.put(model, Usage(*(have + sign * more for have, more in pairs)))


class Sums:
    """One session's, sub-agents included."""

    def __init__(self, out: Collector, session: str) -> None:
        self._out = out
        self._cursor = AgentCursor(out, session, transcript_group(session))
        self._names: Recent[str, str] = Recent(_MAX_MODELS)
        self._replies: Recent[str, Usage] = Recent(500)
        self._results: Recent[str, None] = Recent(500)
        self._shown, self._owed = _Tally(), _Tally()  # since the last result; and in this process
        self._process: str | None = None
        self._totals: dict[str, RunningTotal] = {}

    def saw(self, reply: str, model: str, usage: Usage) -> None:
        self._names.put(_DECORATION.sub("", model), model)
        before = self._replies.get(reply, Usage())
        self._shown.add(model, before, -1)
        self._shown.add(model, self._replies.put(reply, usage.widest(before)))

    def by_model(self, sums: dict[str, ModelUsage] | Usage) -> dict[str, Usage]:
        """Under the name that the replies give. A sum has the one that was asked for, or in old versions none."""
        tally = _Tally()
        if isinstance(sums, Usage):
            tally.add(next(iter(self._names.values()), ""), sums)
        else:
            for name, used in sums.items():
                model = self._names.get(_DECORATION.sub("", name)) or name.partition("[")[0]
                tally.add(model, Usage(*(count or 0 for count in astuple(used))))
        return {model: usage for model, usage in tally.items() if usage.total}

    def settle_share(self, share: dict[str, Usage], result: str, first: bool, at: float) -> None:
        """`share` is what was used since the last result, so it has nothing of a fork's parent."""
        if result in self._results:
            return
        self._results.put(result, None)
        if first or self._process is None:
            self._process, self._owed = result, _Tally()
        for model, usage in share.items():
            self._owed.add(model, usage)
        for model, usage in self._shown.items():
            self._owed.add(model, usage, -1)
        self._shown = _Tally()
        for model, owed in self._owed.items():
            span = self._cursor.whole(scoped(self._process, f"rest of {model}"), "model", "closing summary", at, at)
            span.model, span.usage = model, Usage(*(max(count, 0) for count in astuple(owed)))
            span.count, span.summed, span.revised = int(model not in self._names.values()), True, True

    def settle_total(self, totals: dict[str, Usage], at: float) -> None:
        """Older versions have only a total that runs on over resumes, which takes the whole ledger to settle."""
        session = self._cursor.id
        for model, usage in totals.items():
            self._totals[model] = RunningTotal(session, model, at, usage, transcript_group(session))

    def flush(self) -> None:
        """A batch takes one total for each model: the latest."""
        while self._totals:
            self._out.running_total(self._totals.popitem()[1])
