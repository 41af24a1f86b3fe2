"""Files on this machine. File events only make the tailer look sooner: its timed scan is the truth."""

import glob
import os
import stat
import threading
import time
from collections.abc import Collection, Iterator

from agenteye.engine.errors import AgenteyeError, reason_of
from agenteye.engine.sources.names import CREDENTIALS, UNWALKED_FOLDERS, is_private, rotation_of
from agenteye.engine.sources.source import FileGone, FileInfo, Listing, Root, Source


def _is_glob(path: str) -> bool:
    return glob.has_magic(path) and not os.path.lexists(path)


def _identity(status: os.stat_result, path: str) -> str:
    return f"{status.st_dev}:{status.st_ino or path}"


def _info(path: str, status: os.stat_result, named: bool = False) -> FileInfo:
    return FileInfo(path, status.st_size, status.st_mtime, _identity(status, path), status.st_ctime, named)


class LocalSource(Source):
    on_disk = True

    def __init__(self, roots: list[Root]) -> None:
        self._roots = [Root(os.path.abspath(os.path.expanduser(path)), optional) for path, optional in roots]
        super().__init__([root.path for root in self._roots])
        self._named: set[str] = set()
        self._folders: tuple[str, ...] = ()
        self._watcher: threading.Thread | None = None
        self._stop = threading.Event()
        self._watched_since = 0.0

    def open(self) -> None:
        for path, optional in self._roots:
            if optional:
                continue
            if _is_glob(path):
                if not glob.glob(path, recursive=True):
                    raise AgenteyeError(f"{path}: no file matches")
                continue
            try:
                if os.path.isdir(path):
                    os.scandir(path).close()
                elif not is_private(path):
                    os.close(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)))
            except OSError as error:
                raise AgenteyeError(f"{path}: {reason_of(error)}") from None

    def scan(self) -> Listing:
        listing = Listing()
        visited: set[str] = set()
        folders, self._named = [], set()
        for root in self._roots:
            pattern = _is_glob(root.path)
            for path in sorted(glob.glob(root.path, recursive=True)) if pattern else (root.path,):
                if os.path.isdir(path):
                    folders.append(path + os.sep)
                elif not pattern:
                    self._named.add(path)
                    listing.files += self._rotated_parts(path)
                listing.files += self._walk(path, visited, listing.problems)
        self._folders = tuple(folders)
        return listing

    def _rotated_parts(self, path: str) -> list[FileInfo]:
        """While watching, a named file is followed under the name that rotation gives it."""
        parts = glob.glob(glob.escape(path) + ".*") if self._watcher else []
        rotated = self.stat([part for part in parts if rotation_of(part)[0] == path])
        return [info for info in rotated if info.modified > self._watched_since]

    def stat(self, paths: Collection[str]) -> list[FileInfo]:
        visited: set[str] = set()
        return [info for path in paths if self._covers(path) for info in self._walk(path, visited, {})]

    def _covers(self, path: str) -> bool:
        for folder in self._folders:
            if path.startswith(folder):
                return UNWALKED_FOLDERS.isdisjoint(path[len(folder) :].split(os.sep))
        if path in self._named or rotation_of(path)[0] in self._named:
            return True
        patterns = [root.path for root in self._roots if _is_glob(root.path)]
        return any(path in glob.iglob(pattern, recursive=True) for pattern in patterns)

    def _walk(self, top: str, visited: set[str], problems: dict[str, str]) -> Iterator[FileInfo]:
        pending = [(top, os.path.islink(top))]
        while pending:
            path, is_link = pending.pop()
            try:
                status = os.stat(path)
                if is_link and is_private(os.path.realpath(path)):
                    problems[path] = CREDENTIALS
                elif stat.S_ISREG(status.st_mode):
                    yield _info(path, status, path in self._named)
                elif stat.S_ISDIR(status.st_mode) and _identity(status, path) not in visited:
                    visited.add(_identity(status, path))
                    with os.scandir(path) as entries:
                        found = [(e.path, e.is_symlink()) for e in entries if e.name not in UNWALKED_FOLDERS]
                    # Links come off last, so that a file is known by its real name where it has one here.
                    pending += [entry for entry in found if not entry[1]]
                    pending[:0] = [entry for entry in found if entry[1]]
            except FileNotFoundError:
                continue
            except OSError as error:
                problems[path] = reason_of(error)

    def read(self, file: FileInfo, offset: int, size: int) -> bytes:
        try:
            with open(file.path, "rb", buffering=0) as handle:
                if _identity(os.fstat(handle.fileno()), file.path) != file.identity:
                    raise FileGone("the file was replaced")
                handle.seek(offset)
                return handle.read(size)
        except FileNotFoundError:
            raise FileGone("the file was deleted") from None

    def start_watching(self) -> None:
        self._watched_since = time.time() - 1
        self._watcher = threading.Thread(target=self._relay_events, name="file events", daemon=True)
        self._watcher.start()

    def _relay_events(self) -> None:
        import logging

        import watchfiles

        logging.getLogger("watchfiles").addHandler(logging.NullHandler())
        matches = (path for root in self._roots for path in glob.glob(glob.escape(root.path)) or glob.glob(root.path))
        # Events name real paths; the tailer knows files by the paths that the user gave.
        given = {os.path.realpath(path): path for path in matches}
        if not given:
            return
        try:
            for changes in watchfiles.watch(
                *given,
                watch_filter=None,
                debounce=50,
                step=15,
                stop_event=self._stop,
                raise_interrupt=False,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                self.wake(*(_as_given(path, given) for _, path in changes))
        except (OSError, RuntimeError):
            return  # out of watches, a link loop or an odd mount: polling carries on alone

    def close(self) -> None:
        self._stop.set()
        if self._watcher:
            self._watcher.join(2)
        super().close()


def _as_given(path: str, given: dict[str, str]) -> str:
    for real, name in given.items():
        if path == real or path.startswith(real + os.sep):
            return name + path[len(real) :]
    return path
