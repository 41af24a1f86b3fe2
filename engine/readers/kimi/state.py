"""A Kimi Code session's `state.json`, which has its title and folder."""

from typing import Any

from msgspec import Struct

from agenteye.engine.parsing.reader import Reader, decoder
from agenteye.engine.readers.kimi.wire import MAIN, task_id

_UNTITLED = "New Session"


class _Agent(Struct):
    parentAgentId: str | None = None


class _State(Struct):
    agents: dict[str, _Agent]
    title: str | None = None
    cwd: str | None = None
    workDir: str | None = None


_decode = decoder(_State).decode


class KimiStateReader(Reader):
    name = "kimi-state"
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return isinstance(record.get("agents"), dict) and {"createdAt", "updatedAt", "custom"} <= record.keys()

    def feed(self, record: bytes) -> None:
        state = _decode(record)
        session = self.path.rpartition("/")[0].rpartition("/")[2]
        task = self.out.task(session)
        task.title, task.project = None if state.title == _UNTITLED else state.title, state.cwd or state.workDir
        for name, agent in state.agents.items():
            if name != MAIN and agent.parentAgentId:
                self.out.task(task_id(session, name)).parent = task_id(session, agent.parentAgentId)
