"""The titles of Codex's threads, from its session index."""

from typing import Any

from msgspec import Struct

from agenteye.engine.parsing.reader import Reader, decoder


class _Title(Struct):
    id: str
    thread_name: str


_decode = decoder(_Title).decode


class CodexTitleReader(Reader):
    name = "codex-titles"

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return "thread_name" in record and "id" in record and "updated_at" in record

    def feed(self, record: bytes) -> None:
        title = _decode(record)
        self.out.task(title.id).title = title.thread_name
