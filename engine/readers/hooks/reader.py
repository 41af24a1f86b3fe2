"""What the guard did, and what a client told its status line."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from agenteye.engine.model import Quota
from agenteye.engine.parsing.reader import Foreign, Reader, decoder
from agenteye.engine.readers.hooks import GUARD

_Time = Annotated[float, Meta(gt=0, lt=1e11)]


class _Window(Struct):
    window_minutes: Annotated[int, Meta(gt=0, lt=10**7)]
    used_percent: Annotated[float, Meta(ge=0, le=1e4)]
    resets_at: _Time | None = None


class _Record(Struct):
    type: str
    ts: _Time
    client: str
    session: str
    context_window: Annotated[int, Meta(gt=0, le=10**12)] | None = None
    quota: list[_Window] = []
    did: str = ""
    cause: str = ""
    why: str = ""


_decode = decoder(_Record).decode


class HookSpoolReader(Reader):
    name = "agenteye-hooks"

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return "agenteye_hook" in record

    def feed(self, record: bytes) -> None:
        said = _decode(record)
        if said.type == "guard":
            text = f"the guard {said.did}, for a {said.cause}: {said.why}"
            self.out.note(said.session, said.ts, "warning", text, pattern=False).source = GUARD
        elif said.type == "reading":
            self.out.task(said.session).context_window = said.context_window
            for each in said.quota:
                reading = (each.window_minutes, each.used_percent, each.resets_at, said.ts)
                self.out.quota(Quota(said.client, said.client, *reading))
        else:
            raise Foreign
