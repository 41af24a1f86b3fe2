"""Keeps each log's batches on disk, so that an unchanged log is never parsed twice.

Batches hold cleaned text and no prices. An entry is used only if its checksum, which is seeded with the
program, the settings and the state of the log's files, comes out right; anything else is a miss.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import BinaryIO

import msgspec
from msgspec.structs import astuple
from xxhash import xxh3_64, xxh3_128_hexdigest

from agenteye import __version__
from agenteye.engine.ingest.log import Log, Reading
from agenteye.engine.model import Batch

_BUFFER_BYTES = 1 << 16
_CHECK_BYTES = 8
_LENGTH_BYTES = 4
_decode = msgspec.msgpack.Decoder(Batch).decode


@cache
def program_stamp() -> str:
    """Changes whenever the engine's code or the machine's time zone does."""
    engine = os.path.dirname(os.path.dirname(__file__))
    stamps = []
    for folder, folders, names in os.walk(engine):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        statuses = (os.stat(os.path.join(folder, name)) for name in sorted(names))
        stamps += [(status.st_size, status.st_mtime_ns) for status in statuses]
    return xxh3_128_hexdigest(repr((__version__, stamps, time.tzname, time.timezone)).encode())


class Cache:
    """A private folder of checked entries. No failure to read or write it is ever an error."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def has(self, name: object, state: object) -> bool:
        """A quick look that does not prove the entry whole."""
        try:
            with open(self._path(name), "rb", buffering=0) as file:
                return file.read(_CHECK_BYTES) == _checksum(name, state).digest()
        except OSError:
            return False

    def load(self, name: object, state: object) -> Iterator[bytes] | None:
        """The frames stored under `name`, if they are whole and were made from the same `state`."""
        try:
            file = open(self._path(name), "rb", _BUFFER_BYTES)  # noqa: SIM115 (closed by the frames' generator)
        except OSError:
            return None
        with contextlib.suppress(OSError):
            end = os.fstat(file.fileno()).st_size - _CHECK_BYTES
            checksum = _checksum(name, state)
            if file.read(_CHECK_BYTES) == checksum.digest() and end >= _CHECK_BYTES:
                while piece := file.read(min(end - file.tell(), 1 << 20)):
                    checksum.update(piece)
                if file.read() == checksum.digest():
                    return _frames(file, end)
        file.close()
        return None

    @contextlib.contextmanager
    def storing(self, name: object, state: object, keep: Callable[[], bool]) -> Iterator[Callable[[bytes], None]]:
        """Gives a function that takes frames. The entry counts only once its checksum is written, if `keep` says so."""
        path, checksum = self._path(name), _checksum(name, state)
        file, sound = self._create(path), True

        def write(data: bytes) -> None:
            nonlocal sound
            try:
                if file and sound:
                    file.write(data)
            except OSError:
                sound = False

        def add(frame: bytes) -> None:
            framed = len(frame).to_bytes(_LENGTH_BYTES) + frame
            checksum.update(framed)
            write(framed)

        kept = False
        try:
            write(checksum.digest())
            yield add
            if kept := keep():
                write(checksum.digest())
        finally:
            try:
                if file:
                    file.close()
            except OSError:
                sound = False
            if file and not (kept and sound):
                _remove(path)

    def discard(self, name: object) -> None:
        _remove(self._path(name))

    def trim(self, limit_bytes: float) -> None:
        """Removes the oldest entries until the folder is within its limit. One that is being read is read on."""
        with contextlib.suppress(OSError), os.scandir(self.folder) as found:
            if sum(entry.stat().st_size for entry in found) <= limit_bytes:
                return  # as it nearly always does, with no list of the entries in memory
        with contextlib.suppress(OSError), os.scandir(self.folder) as found:
            total = 0
            entries = [(entry.stat().st_mtime, entry.stat().st_size, entry.path) for entry in found]
            for _, size, path in sorted(entries, reverse=True):
                total += size
                if total > limit_bytes:
                    _remove(path)

    def _create(self, path: str) -> BinaryIO | None:
        """Always a new file, so that another instance that has the old one open reads on undisturbed."""
        for _ in range(2):
            try:
                return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", _BUFFER_BYTES)
            except FileExistsError:
                _remove(path)
            except FileNotFoundError:
                with contextlib.suppress(OSError):
                    os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
                    os.makedirs(self.folder, 0o700, exist_ok=True)
            except OSError:
                break
        return None

    def _path(self, name: object) -> str:
        return os.path.join(self.folder, xxh3_128_hexdigest(ascii(name).encode()))


class BatchCache:
    """The cache as one source's logs use it."""

    def __init__(self, folder: str, host: str, reading: Reading) -> None:
        import zstandard

        self.entries, self._host, self._reading = Cache(folder), host, reading
        self._compress = zstandard.ZstdCompressor(level=-1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def has(self, log: Log) -> bool:
        return self.entries.has(*self._key(log))

    def load(self, log: Log) -> Iterator[Batch] | None:
        frames = self.entries.load(*self._key(log))
        return (_decode(self._decompress(frame)) for frame in frames) if frames else None

    def store(self, log: Log, batches: Iterable[Batch], keep: Callable[[], bool]) -> Iterator[Batch]:
        """Passes the batches on while it writes them."""
        with self.entries.storing(*self._key(log), keep) as add:
            for batch in batches:
                add(self._compress(msgspec.msgpack.encode(batch)))
                yield batch

    def discard(self, log: Log) -> None:
        self.entries.discard(self._key(log)[0])

    def _key(self, log: Log) -> tuple[object, object]:
        files = [(file.key, astuple(file.info)) for file in log.files]
        return (self._host, log.path, self._reading.depth), (self._reading.redact, log.trust, files)


def _checksum(name: object, state: object) -> xxh3_64:
    return xxh3_64(ascii((program_stamp(), name, state)).encode())


def _frames(file: BinaryIO, end: int) -> Iterator[bytes]:
    with file:
        file.seek(_CHECK_BYTES)
        while file.tell() < end:
            yield file.read(int.from_bytes(file.read(_LENGTH_BYTES)))


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
