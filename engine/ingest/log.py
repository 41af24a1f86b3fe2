"""A log and its files, as the tailer keeps track of them."""

from msgspec import Struct
from msgspec.structs import replace

from agenteye.engine.model import Batch, Depth, key_of
from agenteye.engine.sources.names import Trust, rotation_of
from agenteye.engine.sources.source import FileInfo
from agenteye.engine.sources.walk import DATABASE_SUFFIXES

COMPRESSED = (".gz", ".zst")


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
    # It is a document or a status file, which is replaced whole and not added to.
    rewritten: bool = False
    # The key and offset that it had when it was last truncated.
    former: tuple[int, int] | None = None
    # The first record has been read, which may be the end of one that rotation cut in two.
    begun: bool = False
    # A hash of that record, by which the content is known under another name.
    first: int = 0
    # What suggests that its format is no longer the one that its reader knows.
    drift: str | None = None
    # Its first record has a time.
    dated: bool = False
    # It appeared while we watched, and may yet turn out to be a log that was read under another name.
    newcomer: bool = False

    @property
    def inode(self) -> str:
        """Without the device, whose number can change when the machine restarts."""
        return self.info.identity.rpartition(":")[2]

    @property
    def is_compressed(self) -> bool:
        return self.info.path.endswith(COMPRESSED)

    @property
    def failed(self) -> bool:
        return (self.skipped or "").startswith("unreadable")

    def note(self, batch: Batch) -> None:
        self.format, self.skipped = batch.format or self.format, batch.skipped
        self.begun = self.begun or batch.records > 0
        self.vouches_for = batch.vouches_for or self.vouches_for
        self.fruitful = self.fruitful or bool(batch.entries or batch.tasks or batch.notes)

    def start_over(self) -> None:
        self.former = (self.key, self.offset) if self.offset else self.former
        self.begun = False
        self.key, self.offset, self.backlog, self.skipped = key_of(str(self.key)), 0, 0, None

    def take_over(self, original: "LogFile") -> None:
        """This is the copy that was made of a file before truncating it, so its lines are known by the same places."""
        if original.offset:
            original.start_over()
        if original.former:
            (self.key, self.backlog), original.former = original.former, None


class Log(Struct, array_like=True, gc=False, eq=False):
    """A file together with the files that rotation split off from it, oldest first."""

    path: str
    trust: Trust
    files: list[LogFile]
    # The name under which its content was read before it was moved here.
    moved_from: str = ""

    @property
    def name(self) -> str:
        """What a plain log's task is called, whichever of its files is left."""
        return self.moved_from or rotation_of(self.path)[0]

    @property
    def is_database(self) -> bool:
        return self.path.endswith(DATABASE_SUFFIXES)

    @property
    def size(self) -> int:
        return sum(file.info.size for file in self.files)

    @property
    def modified(self) -> float:
        return max(file.info.modified for file in self.files) if self.files else 0.0

    @property
    def last_read(self) -> LogFile:
        """The newest part may still be empty."""
        return next((file for file in reversed(self.files) if file.offset), self.files[-1])

    @property
    def may_be_torn(self) -> bool:
        """The end of a record that rotation cut in two looks like text, and must not be taken before it is whole."""
        last = self.files[-1]
        return len(self.files) > 1 and last.offset > 0 and not last.begun and last.format not in (None, "plain")

    def sort(self) -> None:
        self.files.sort(key=lambda part: (part.info.path == self.path, -rotation_of(part.info.path)[1]))

    def as_listed(self) -> "Log":
        """A copy for one reading, since the tailer may meanwhile learn that the files have grown."""
        return Log(self.path, self.trust, [replace(file) for file in self.files], self.moved_from)

    def mark_read(self) -> None:
        for file in self.files:
            file.offset = file.info.size
