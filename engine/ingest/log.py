"""A log and its files, as the tailer keeps track of them."""

from msgspec import Struct

from agenteye.engine.model import Batch, Depth, key_of
from agenteye.engine.sources.names import Trust
from agenteye.engine.sources.source import FileInfo


class Reading(Struct, frozen=True):
    """The settings that decide what a batch holds."""

    depth: Depth
    redact: dict[str, str]


class LogFile(Struct, array_like=True, gc=False, eq=False):
    info: FileInfo
    # Names this content in the places of spans. It changes when the file is truncated or rewritten.
    key: int
    offset: int = 0
    # How much of it was there before watching began.
    backlog: int = 0
    format: str | None = None
    skipped: str | None = None
    fruitful: bool = False
    gone: bool = False
    vouches_for: str | None = None

    def note(self, batch: Batch) -> None:
        self.format, self.skipped = batch.format or self.format, batch.skipped
        self.vouches_for = batch.vouches_for or self.vouches_for
        self.fruitful = self.fruitful or bool(batch.entries or batch.tasks or batch.notes)

    def start_over(self) -> None:
        self.key, self.offset, self.backlog, self.skipped = key_of(str(self.key)), 0, 0, None


class Log(Struct, array_like=True, gc=False, eq=False):
    """A file together with the files that rotation split off from it, oldest first."""

    path: str
    trust: Trust
    files: list[LogFile]

    @property
    def size(self) -> int:
        return sum(file.info.size for file in self.files)

    @property
    def modified(self) -> float:
        return max(file.info.modified for file in self.files)

    def mark_read(self) -> None:
        for file in self.files:
            file.offset = file.info.size
