"""Reads at any offset of a compressed or UTF-16 file, which can itself be decoded only from its start."""

import tempfile
import weakref
from collections.abc import Iterator

import zstandard

from agenteye.engine.parsing.decoding import Decoder, Undecodable
from agenteye.engine.sources.source import FileInfo, Source

_BLOCK_BYTES = 1 << 17
_READ_BYTES = 1 << 20


class Unpacked:
    """The file is decoded once, as far as is asked for. Its text goes into a nameless file, in compressed blocks."""

    def __init__(self, info: FileInfo, source: Source) -> None:
        self.info = info
        self._undecoded = _blocks(info, source)
        self._store = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._store.close)
        # Where each block begins in the store, and where the last one ends.
        self._starts = [0]
        self._latest = (-1, b"")

    def read(self, offset: int, length: int) -> bytes:
        first, skipped = divmod(offset, _BLOCK_BYTES)
        numbers = range(first, (offset + length - 1) // _BLOCK_BYTES + 1)
        return b"".join(map(self._block, numbers))[skipped : skipped + length]

    def _block(self, number: int) -> bytes:
        while number >= len(self._starts) - 1:
            if (block := next(self._undecoded, None)) is None:
                return b""
            self._latest = len(self._starts) - 1, block
            self._store.seek(self._starts[-1])
            self._starts.append(self._starts[-1] + self._store.write(zstandard.compress(block, 1)))
        if self._latest[0] != number:
            start, end = self._starts[number : number + 2]
            self._store.seek(start)
            self._latest = number, zstandard.decompress(self._store.read(end - start))
        return self._latest[1]


def _blocks(info: FileInfo, source: Source) -> Iterator[bytes]:
    decoder, offset, text = Decoder(), 0, bytearray()
    while data := source.read(info, offset, _READ_BYTES):
        offset += len(data)
        try:
            for piece in decoder.feed(data):
                text += piece
                while len(text) >= _BLOCK_BYTES:
                    yield bytes(text[:_BLOCK_BYTES])
                    del text[:_BLOCK_BYTES]
        except Undecodable:  # no record was taken from beyond the damage
            break
    yield bytes(text)
