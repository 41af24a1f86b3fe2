"""Processes that parse a large backlog side by side. They only fill a cache, so one that fails costs time alone."""

import contextlib
import gc
import os
import pickle
import select
import subprocess
import sys

from agenteye.engine.ingest.cache import BatchCache
from agenteye.engine.ingest.log import Log, Reading

MAX_WORKERS = 6


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS) if os.name == "posix" and sys.executable else 0


class Workers:
    """Each worker gets its share at the start and answers with one byte for each log that it has done."""

    def __init__(self, logs: list[Log], folder: str, reading: Reading, niceness: int) -> None:
        count = min(worker_count(), len(logs))
        shares: list[list[Log]] = [[] for _ in range(count)]
        loads = [0] * count
        self._turns: dict[Log, tuple[int, int]] = {}
        for log in logs:
            worker = loads.index(min(loads))
            shares[worker].append(log)
            loads[worker] += log.size + 50_000  # opening a file costs about as much as reading this
            self._turns[log] = (worker, len(shares[worker]))
        self._done = [0] * count
        # -P: a file in the current folder, which may be a watched one, must not be importable.
        command = [sys.executable, "-P", "-m", __name__]
        pipe = subprocess.PIPE
        self._processes = [
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True)
            for _ in shares
        ]
        for process, share in zip(self._processes, shares, strict=True):
            assert process.stdin
            with contextlib.suppress(OSError), process.stdin:
                pickle.dump((folder, reading, niceness, len(share)), process.stdin)
                for start in range(0, len(share), 200):
                    pickle.dump(share[start : start + 200], process.stdin)

    def finished(self, log: Log, timeout: float | None) -> bool:
        """Whether no worker is, or will be, at work on the log."""
        worker, turn = self._turns.get(log, (0, 0))
        answers = self._processes[worker].stdout
        assert answers
        while self._done[worker] < turn:
            poller = select.poll()
            poller.register(answers, select.POLLIN)
            if not poller.poll(None if timeout is None else timeout * 1000):
                return False
            self._done[worker] += len(os.read(answers.fileno(), 4096)) or sys.maxsize
        return True

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
            if process.stdout:
                process.stdout.close()


def _work() -> None:
    from agenteye.engine.ingest.follower import BULK_CHUNK_BYTES, Follower
    from agenteye.engine.sources.local import LocalSource

    folder, reading, niceness, count = pickle.load(sys.stdin.buffer)
    logs: list[Log] = []
    while len(logs) < count:
        logs += pickle.load(sys.stdin.buffer)
    os.nice(niceness)
    gc.freeze()
    source, cache, parent = LocalSource([]), BatchCache(folder, "", reading), os.getppid()
    for log in logs:
        follower = Follower(log, source, reading, BULK_CHUNK_BYTES)
        for _ in cache.store(log, follower.read_whole(), follower.is_sound):
            if os.getppid() != parent:
                return
        os.write(1, b".")


if __name__ == "__main__":
    _work()
