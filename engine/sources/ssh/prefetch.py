"""Keeps reads in flight ahead of a reader of whole files, so that a slow link costs no round trip for each."""

import threading
from collections import OrderedDict
from collections.abc import Iterator

from agenteye.engine.sources.source import FileInfo
from agenteye.engine.sources.ssh.link import Reply
from agenteye.engine.sources.ssh.remote import Remote

BLOCK_BYTES = 1 << 18
# A live read queues behind these, so they are no more than ssh's own window lets through at once.
MAX_AHEAD_BYTES = 2 << 20
MAX_AHEAD_BLOCKS = 64

_Block = tuple[FileInfo, int]


class Prefetch:
    """It serves the thread that made it, on the link that it was made for."""

    def __init__(self, remote: Remote, files: list[FileInfo]) -> None:
        self._remote, self._thread = remote, threading.get_ident()
        self._plan: Iterator[_Block] = ((file, start) for file in files for start in range(0, file.size, BLOCK_BYTES))
        self._turns = {file: turn for turn, file in enumerate(files)}
        self._turn = 0
        self._asked: OrderedDict[_Block, Reply] = OrderedDict()

    def read(self, remote: Remote, file: FileInfo, offset: int, size: int) -> bytes | None:
        """None if this is not a read that was foreseen."""
        foreseen = self._turns.get(file, -1) >= self._turn and offset + size <= file.size
        if not foreseen or remote is not self._remote or threading.get_ident() != self._thread:
            return None
        self._turn, first = self._turns[file], offset - offset % BLOCK_BYTES
        self._top_up(first)
        starts = range(first, offset + size, BLOCK_BYTES)
        if not all((file, start) in self._asked for start in starts):
            return None
        pieces = []
        for start in starts:
            pieces.append(remote.bytes_of(self._asked[file, start], start, _size_of((file, start))))
            if len(pieces[-1]) < BLOCK_BYTES:
                break
        if offset + size == file.size:
            self._turn += 1
            self._top_up(0)
        return b"".join(pieces)[offset - first :][:size]

    def _top_up(self, position: int) -> None:
        """Forgets the blocks that the reader has passed, and asks for as many more."""

        def passed(block: _Block) -> bool:
            return (self._turns[block[0]], block[1]) < (self._turn, position)

        while self._asked and passed(next(iter(self._asked))):
            self._asked.popitem(last=False)
        ahead = sum(map(_size_of, self._asked))
        while ahead < MAX_AHEAD_BYTES and len(self._asked) < MAX_AHEAD_BLOCKS and (block := next(self._plan, None)):
            if not passed(block):
                self._asked[block] = self._remote.ask_for(*block, _size_of(block))
                ahead += _size_of(block)


def _size_of(block: _Block) -> int:
    return min(BLOCK_BYTES, block[0].size - block[1])
