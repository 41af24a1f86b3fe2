"""Appends events to a file that other processes may be appending to."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agenteye.engine.errors import AgenteyeError, reason_of
from agenteye.engine.sinks.sink import Event, Sink, lines_of

_FLAGS = os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class FileSink(Sink):
    """A batch is one append of whole lines, or nothing. A new file is for its owner alone.

    The file is opened for each batch, so forks share no descriptor and a rotated file is started anew.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(os.path.expanduser(os.fspath(path)))
        self._stream: int | None = None  # A pipe or a device stays open: closing it would end its reader.

    def __repr__(self) -> str:
        return f"FileSink({self.path!r})"

    @property
    def name(self) -> str:
        return self.path

    def validate(self) -> None:
        self.write([])

    def write(self, events: list[Event]) -> None:
        data = lines_of(events).encode()
        try:
            if self._stream is None and _is_stream(self.path):
                # Without O_NONBLOCK, a pipe that nobody reads would hang the caller.
                self._stream = os.open(self.path, os.O_WRONLY | _FLAGS | getattr(os, "O_NONBLOCK", 0), 0o600)
                os.set_blocking(self._stream, True)
            if self._stream is not None:
                # A pipe keeps only short writes whole.
                for line in data.splitlines(keepends=True):
                    _write_all(self._stream, line)
            else:
                self._append(data)
        except (OSError, ValueError) as error:
            raise AgenteyeError(f"cannot write to {self.path}: {reason_of(error)}") from error

    def stop(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            os.close(stream)

    def _append(self, data: bytes) -> None:
        descriptor = os.open(self.path, os.O_RDWR | _FLAGS, 0o600)
        try:
            if data:
                with _locked(descriptor):
                    _append_whole(descriptor, data)
        finally:
            os.close(descriptor)


def _is_stream(path: str) -> bool:
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return False


def _append_whole(descriptor: int, data: bytes) -> None:
    size = os.fstat(descriptor).st_size
    if size:
        os.lseek(descriptor, size - 1, os.SEEK_SET)
        if os.read(descriptor, 1) != b"\n":  # Another writer died in mid-line.
            data = b"\n" + data
    written = 0
    try:
        while written < len(data):
            written += os.write(descriptor, data[written:])
    except OSError:
        with suppress(OSError):
            # A writer that takes no lock may have added lines since; those must stay.
            if written and os.fstat(descriptor).st_size == size + written:
                os.ftruncate(descriptor, size)
        raise


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


@contextmanager
def _locked(descriptor: int) -> Iterator[None]:
    """Where there are no locks, appending is all that keeps writers apart."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        # Closing is not enough: a fork may have copied the descriptor meanwhile.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
