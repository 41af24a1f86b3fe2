"""Which files a source has, what became of each, and which log each is a part of."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from agenteye.engine.bounded import Recent
from agenteye.engine.ingest.log import COMPRESSED, Log, LogFile
from agenteye.engine.model import key_of
from agenteye.engine.sources import names
from agenteye.engine.sources.source import FileInfo, Listing

MAX_FILES = 500_000
MAX_GAPS = 1000
_MAX_HOMES = 200
_TWIN = "the same part of a log as another file, compressed or not"


class Changes(NamedTuple):
    # New and changed files, each with what it was before.
    changed: list[tuple[LogFile, FileInfo | None]]
    # Files that are no longer there, each with the log that it was a part of.
    gone: list[tuple[LogFile, Log | None]]


class Catalog:
    """A file is known by its identity, not its path, so that a rename is no news."""

    def __init__(self, host: str, ignored: frozenset[str]) -> None:
        self.by_path: dict[str, LogFile] = {}
        self.logs: dict[str, Log] = {}
        # Other threads read it, so it is replaced and never changed.
        self.problems: dict[str, str] = {}
        self._host, self._ignored = host, ignored
        self._by_identity: dict[str, LogFile] = {}
        # Only for files that are not in the log of their own path.
        self._adopted: dict[LogFile, Log] = {}
        # Those that are left unread while the file that they were made from is still there.
        self._twins: set[LogFile] = set()
        self._homes: names.Homes = {}
        self._gaps: Recent[str, str] = Recent(MAX_GAPS)

    def log_of(self, file: LogFile) -> Log | None:
        log = self._adopted.get(file) or self.logs.get(file.info.path)
        return log if log and file in log.files else None

    def note_gap(self, path: str, why: str) -> None:
        """Unlike a listing's problems, a gap stays."""
        self._gaps.put(path, f"input was lost: {why}")
        self.problems = {**self.problems, path: self._gaps[path]}

    def has_moved(self, file: LogFile) -> bool:
        """Whether the content of a file that is gone can still be read under another name."""
        moved = self._by_identity.get(file.info.identity)
        return moved is not None and moved.info.size >= file.info.size

    def is_reshuffled(self, listing: Listing) -> bool:
        """Whether the listing shows a known file renamed, replaced or gone, or a new part of a known log."""
        in_place = 0
        for info in listing.files if self.by_path else ():
            file = self.by_path.get(info.path)
            if file:
                in_place += file.info.identity == info.identity
            elif info.identity not in self._by_identity and names.rotation_of(info.path)[0] in self.logs:
                return True
        return in_place < len(self.by_path)

    def replace_all(self, listing: Listing) -> Changes:
        self.problems = {**listing.problems, **self._gaps}
        present: dict[str, FileInfo] = {}
        for info in listing.files:
            first = present.setdefault(info.identity, info)
            # Of several names for one file, the one that we know it by is kept.
            if first is not info and (known := self._by_identity.get(info.identity)) and known.info.path == info.path:
                present[info.identity] = info
        gone = [file for identity, file in self._by_identity.items() if identity not in present]
        return self._apply(present.values(), gone)

    def refresh(self, paths: Collection[str], infos: list[FileInfo]) -> tuple[Changes, bool]:
        """Takes in what was found at `paths`. False if some of it cannot be explained without a whole listing."""
        found = {info.path: info for info in infos}
        gone, whole = [], True
        for path in {*paths, *found}:
            file, info = self.by_path.get(path), found.get(path)
            if file and info and file.info.identity == info.identity:
                continue
            # A file that is never read, or only ever read whole, takes nothing with it when it goes.
            disposable = file is None or file.rewritten or self.log_of(file) is None
            stranger = info and info.identity in self._by_identity
            if not disposable or stranger or (file is None and info and names.rotation_of(path)[0] in self.logs):
                whole = False
                found.pop(path, None)
            elif file:
                gone.append(file)
        return self._apply({info.identity: info for info in found.values()}.values(), gone), whole

    def _apply(self, infos: Iterable[FileInfo], gone: list[LogFile]) -> Changes:
        changed: list[tuple[LogFile, FileInfo | None]] = []
        new: list[FileInfo] = []
        for info in infos:
            file = self._by_identity.get(info.identity)
            if file and file.info.path != info.path and not self._is_renamed(file, info):
                gone.append(file)
                file = None
            if file is None:
                new.append(info)
            elif file.info != info:
                changed.append((file, file.info))
                if file.info.path != info.path:
                    self._rename(file, info)
                file.info = info
        removed = [(file, self._remove(file)) for file in gone]
        for twin in [twin for twin in self._twins if not self._has_twin(twin.info.path)]:
            self._remove(twin)
            changed = [change for change in changed if change[0] is not twin]
            new.append(twin.info)
        new.sort(key=lambda info: info.path.endswith(COMPRESSED))
        for info in new:
            if len(self._homes) < _MAX_HOMES and (home := names.client_home(info.path)):
                self._homes.setdefault(*home)
        room = max(MAX_FILES - len(self._by_identity), 0)
        changed += [(self._add(info), None) for info in new[:room]]
        if len(new) > room:
            folder = new[room].path.rpartition("/")[0]
            self.problems = {**self.problems, folder: f"more than {MAX_FILES:,} files; the rest are unread"}
        for log in {self.log_of(file) for file, before in changed if not before or before.path != file.info.path}:
            if log and len(log.files) > 1:
                log.sort()
        # Only now, so that a log whose one file was replaced carries on with its reader.
        for _, log in removed:
            if log and not log.files:
                self.logs.pop(log.path, None)
        return Changes(changed, removed)

    def _is_renamed(self, file: LogFile, info: FileInfo) -> bool:
        """False if it is to be taken as a new file: one that was never opened, or another with a reused inode."""
        log, before = self.log_of(file), file.info
        if log is None or log.is_database or names.is_private(info.path):
            return False
        whole, age = names.rotation_of(info.path)
        if info.path.endswith(COMPRESSED) != file.is_compressed:
            return False
        if whole == log.path:
            return age > names.rotation_of(before.path)[1]
        untouched = (info.size, info.modified) == (before.size, before.modified)
        suffixed = info.path.startswith(log.path) and info.size >= before.size
        # Any other log is read again where it now is, so that its parts stay together there.
        portable = len(log.files) == 1 and file.format not in (None, "plain")
        return whole not in self.logs and not file.rewritten and (suffixed or (untouched and portable))

    def _rename(self, file: LogFile, info: FileInfo) -> None:
        log = self.log_of(file)
        assert log
        if self.by_path.get(file.info.path) is file:
            del self.by_path[file.info.path]
        self.by_path[info.path], self._adopted[file] = file, log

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
        if age and self._has_twin(info.path):
            file.skipped = _TWIN
            self._twins.add(file)
            return file
        log = self.logs.get(path)
        if log is None:
            log = self.logs[path] = Log(path, "log" if info.named else names.trust_in(path, self._homes), [])
        log.files.append(file)
        if path != info.path:
            self._adopted[file] = log
        return file

    def _has_twin(self, path: str) -> bool:
        stem = path.rpartition(".")[0] if path.endswith(COMPRESSED) else path
        others = (self.by_path.get(stem + suffix) for suffix in ("", *COMPRESSED) if stem + suffix != path)
        return any(other and self.log_of(other) for other in others)

    def _remove(self, file: LogFile) -> Log | None:
        file.gone = True
        self._twins.discard(file)
        if log := self.log_of(file):
            log.files.remove(file)
        self._adopted.pop(file, None)
        del self._by_identity[file.info.identity]
        if self.by_path.get(file.info.path) is file:
            del self.by_path[file.info.path]
        return log
