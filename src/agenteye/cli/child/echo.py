"""Shows a program's own output on our stdout or stderr: as it wrote it, less secrets and control codes."""

import codecs
import os
import re
from typing import TextIO

from agenteye.engine.redact import Lines, Redactor, visible, without_styles

MAX_HELD_CHARS = 1 << 16
_LAYOUT = re.compile(r"([\n\t])")
_RETURNS = re.compile(r"\r+\n?")


class Echo:
    """Whole lines go out at once. The rest waits for `flush`, so that a secret is not cut in two."""

    def __init__(self, stream: TextIO, redactor: Redactor) -> None:
        self._stream, self._redactor = stream, redactor
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._held, self._lines = "", Lines()
        # Nobody reads the stream any more.
        self.broken = False

    def write(self, data: bytes) -> None:
        self._held += self._decode(data)
        whole = self._held.rfind("\n") + 1
        if len(self._held) - whole > MAX_HELD_CHARS:
            whole = self._held.rfind(" ", whole) + 1 or len(self._held)
        self._show(whole)

    def flush(self, final: bool = False) -> None:
        """The program has paused, perhaps at a prompt."""
        self._held += self._decode(b"", final)
        if final or not (self._lines.in_a_key or "-----BEGIN" in self._held):
            self._show(len(self._held))

    def _show(self, count: int) -> None:
        text, self._held = self._held[:count], self._held[count:]
        if text and not self.broken:
            text = self._redactor.redact(self._lines.masked(without_styles(text), self._redactor))
            parts = _LAYOUT.split(_RETURNS.sub("\n", text))
            parts[::2] = map(visible, parts[::2])
            self.broken = not write_or_mute(self._stream, "".join(parts))


def write_or_mute(stream: TextIO, text: str) -> bool:
    """A stream that fails is sent nowhere, or our last flush would fail too and hide the program's status."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        return False
    return True
