"""Which files a source has, what became of each, and which log each is a part of."""

from collections.abc import Iterable

from agenteye.engine.ingest.log import Log, LogFile
from agenteye.engine.model import key_of
from agenteye.engine.sources import names
from agenteye.engine.sources.source import FileInfo, Listing

MAX_FILES = 500_000
_MAX_HOMES = 200


class Catalog:
    """A file is known by its identity, not its path, so that a rename is no news."""

    def __init__(self, host: str, ignored: frozenset[str]) -> None:
        self.by_path: dict[str, LogFile] = {}
        self.logs: dict[str, Log] = {}
        self.problems: dict[str, str] = {}
        self._host, self._ignored = host, ignored
        self._by_identity: dict[str, LogFile] = {}
        # Only for files that are not in the log of their own path.
        self._adopted: dict[LogFile, Log] = {}
        self._homes: set[str] = set()

    def log_of(self, file: LogFile) -> Log | None:
        log = self._adopted.get(file) or self.logs.get(file.info.path)
        return log if log and file in log.files else None

    def is_known(self, info: FileInfo) -> bool:
        """Whether `update` can take this file without seeing the whole listing."""
        file = self.by_path.get(info.path)
        if file:
            return file.info.identity == info.identity
        return info.identity not in self._by_identity and names.rotation_of(info.path)[0] not in self.logs

    def replace_all(self, listing: Listing) -> tuple[list[tuple[LogFile, FileInfo | None]], list[LogFile]]:
        """Returns what `update` does, and the files that are gone."""
        self.problems = listing.problems
        present: dict[str, FileInfo] = {}
        for info in listing.files:
            known = self._by_identity.get(info.identity)
            if info.identity not in present or (known and known.info.path == info.path):
                present[info.identity] = info
        gone = [file for identity, file in self._by_identity.items() if identity not in present]
        changed = self.update(present.values())
        for file in gone:
            self._remove(file)
        return changed, gone

    def update(self, infos: Iterable[FileInfo]) -> list[tuple[LogFile, FileInfo | None]]:
        """Returns the new and changed files, each with what it was before."""
        changed: list[tuple[LogFile, FileInfo | None]] = []
        new: list[FileInfo] = []
        for info in infos:
            file = self._by_identity.get(info.identity)
            if file and file.info.path != info.path and not self._rename(file, info):
                file = None
            if file is None:
                new.append(info)
            elif file.info != info:
                changed.append((file, file.info))
                file.info = info
        for info in new:
            if len(self._homes) < _MAX_HOMES and (home := names.client_home(info.path)):
                self._homes.add(home)
        for info in new:
            if len(self._by_identity) < MAX_FILES:
                changed.append((self._add(info), None))
            else:
                self.problems[info.path.rpartition("/")[0]] = f"more than {MAX_FILES:,} files; the rest are unread"
        return changed

    def _rename(self, file: LogFile, info: FileInfo) -> bool:
        """False if it is to be taken as a new file: one that was never opened, or another with a reused inode."""
        log = self.log_of(file)
        rotated = log and (info.path.startswith(log.path) or info.modified == file.info.modified)
        if log is None or not rotated or names.is_private(info.path):
            self._remove(file)
            return False
        if self.by_path.get(file.info.path) is file:
            del self.by_path[file.info.path]
        self.by_path[info.path], self._adopted[file] = file, log
        return True

    def _add(self, info: FileInfo) -> LogFile:
        file = LogFile(info, key_of(f"{self._host}:{info.path}:{info.identity}:{info.changed}"))
        self._by_identity[info.identity] = self.by_path[info.path] = file
        if info.identity in self._ignored:
            file.skipped = "agenteye's own output"
        elif not info.named or names.is_private(info.path):
            file.skipped = names.why_unopened(info.path, self._homes)
        if file.skipped:
            return file
        path, age = names.rotation_of(info.path)
        log = self.logs.get(path)
        if log and age and info.path.endswith((".gz", ".zst")) and any(part.offset for part in log.files):
            path, log = info.path, None  # a compressed copy of a part that was read long ago
        if log is None:
            log = self.logs[path] = Log(path, "log" if info.named else names.trust_in(path, self._homes), [])
        log.files.append(file)
        if len(log.files) > 1:
            log.files.sort(key=lambda part: (part.info.path == path, -names.rotation_of(part.info.path)[1]))
        if path != info.path:
            self._adopted[file] = log
        return file

    def _remove(self, file: LogFile) -> None:
        file.gone = True
        if log := self.log_of(file):
            log.files.remove(file)
            if not log.files:
                del self.logs[log.path]
        self._adopted.pop(file, None)
        del self._by_identity[file.info.identity]
        if self.by_path.get(file.info.path) is file:
            del self.by_path[file.info.path]
