"""A source whose files live in memory, and grow as the scenario's time comes."""

import threading
import time
from collections.abc import Collection

from agenteye.engine.demo.scenario import write_scenario
from agenteye.engine.demo.script import Line, Script
from agenteye.engine.sources.source import FileInfo, Listing, Source


class DemoSource(Source):
    made_up = True

    def __init__(self, speed: float = 1.0) -> None:
        super().__init__(["demo"])
        self._speed = speed
        self._files: dict[str, tuple[bytearray, float]] = {}
        self._lock, self._closing = threading.Lock(), threading.Event()
        # What is written before the past has been read would count as history, and so raise no alarm.
        self._past_read = threading.Event()

    def start_watching(self) -> None:
        write_scenario(script := Script(time.time(), self._speed))
        lines = sorted(script.lines, key=lambda line: line.at)
        for line in lines:
            if line.at <= script.start:
                self._append(line)
        coming = [line for line in lines if line.at > script.start]
        threading.Thread(target=self._play, args=[coming], name="demo", daemon=True).start()

    def _append(self, line: Line) -> None:
        with self._lock:
            data, _ = self._files.get(line.path) or (bytearray(), 0)
            data += line.data
            self._files[line.path] = (data, line.at)

    def _play(self, lines: list[Line]) -> None:
        self._past_read.wait()
        for line in lines:
            if self._closing.wait(max(line.at - time.time(), 0)):
                return
            self._append(line)
            self.wake(line.path)
        self.finished = True
        self.wake()

    def wait(self, timeout: float) -> set[str]:
        if timeout:
            self._past_read.set()
        return super().wait(timeout)

    def scan(self) -> Listing:
        return Listing(self.stat(list(self._files)))

    def stat(self, paths: Collection[str]) -> list[FileInfo]:
        with self._lock:
            held = ((path, *self._files[path]) for path in paths if path in self._files)
            return [FileInfo(path, len(data), modified, path) for path, data, modified in held]

    def read(self, file: FileInfo, offset: int, size: int) -> bytes:
        with self._lock:
            return bytes(self._files[file.path][0][offset : offset + size])

    def close(self) -> None:
        self._closing.set()
        self._past_read.set()
        super().close()
