"""Gemini CLI sessions: the journal of changes, and the older document that is rewritten whole."""

from typing import Any

from msgspec import Raw, Struct, field

from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.reader import NO_JSON, Foreign, Reader, decoder
from agenteye.engine.readers.gemini.chat import Chat, Header


class _Patch(Struct, gc=False):
    removeIds: list[str] | None = None


class _Line(Header, gc=False):
    changes: Header | None = field(default=None, name="$set")
    patch: _Patch | None = field(default=None, name="$patch")
    rewind: Raw = field(default=NO_JSON, name="$rewindTo")


_decode_line, _decode_document = decoder(_Line).decode, decoder(Header).decode


def _is_header(record: dict[str, Any]) -> bool:
    return "sessionId" in record and "type" not in record and ("projectHash" in record or "lastUpdated" in record)


class GeminiReader(Reader):
    """`$patch` and `$rewindTo` change what the model is shown, not what was paid for, so they remove nothing."""

    name = "gemini"

    def __init__(self, path: str, out: Collector) -> None:
        super().__init__(path, out)
        self._chat = Chat(self.path, out)
        self._session: str | None = None

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        if _is_header(record):
            return "messages" not in record and "pid" not in record
        return record.get("type") == "gemini" and "id" in record

    @staticmethod
    def opens(record: dict[str, Any]) -> bool:
        return _is_header(record)

    def feed(self, record: bytes) -> None:
        line = _decode_line(record)
        if line.type and not line.sessionId:
            self._chat.take(line)
        elif line.changes:
            self._chat.update(line.changes)
        elif line.sessionId and not line.type and (line.projectHash or line.startTime):
            if line.sessionId != self._session:
                self._chat = Chat(self.path, self.out, line)
                self._session = self.current_task = line.sessionId
            self._chat.update(line)
        elif line.rewind:
            cursor = self._chat.cursor
            self.out.note(cursor.id, cursor.see(None), "info", "Rewound to an earlier message", pattern=False)
            cursor.become("waiting")
        elif line.patch:
            self._chat.drop(line.patch.removeIds or [])
        else:
            raise Foreign


class GeminiDocumentReader(Reader):
    name = "gemini-document"
    rewritten = True

    @staticmethod
    def sniff(record: dict[str, Any], path: str) -> bool:
        return _is_header(record) and "messages" in record

    def feed(self, record: bytes) -> None:
        document = _decode_document(record)
        if not document.sessionId or document.messages is None:
            raise Foreign
        self.current_task = document.sessionId
        Chat(self.path, self.out, document).update(document)
