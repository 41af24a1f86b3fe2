"""Writes the scenario into a source as its time comes, as the agents themselves would."""

import json
import threading
import time

from agenteye.engine.demo.scenario import scenario
from agenteye.engine.sources.spool import SpoolSource


class DemoSource(SpoolSource):
    def __init__(self, speed: float = 1.0) -> None:
        super().__init__("demo")
        self._speed = speed
        self._closing = threading.Event()

    def start_watching(self) -> None:
        began = time.time()
        records = scenario(lambda seconds: began + (seconds / self._speed if seconds > 0 else seconds))
        lines = [(at, json.dumps(record).encode() + b"\n") for at, record in records]
        # The scenario begins in the past, so that the first frame is not empty.
        self.append(b"".join(line for at, line in lines if at <= began))
        coming = [(at, line) for at, line in lines if at > began]
        threading.Thread(target=self._play, args=[coming], name="demo", daemon=True).start()

    def _play(self, lines: list[tuple[float, bytes]]) -> None:
        for at, line in lines:
            if self._closing.wait(max(at - time.time(), 0)):
                return
            self.append(line)
        self.finish()

    def close(self) -> None:
        self._closing.set()
        super().close()
