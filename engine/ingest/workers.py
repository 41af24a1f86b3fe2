"""Processes that parse a large backlog side by side. They only fill a cache, so one that fails costs time alone."""

import contextlib
import gc
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

from agenteye.engine.ingest.cache import BatchCache
from agenteye.engine.ingest.follower import BULK_CHUNK_BYTES, Follower
from agenteye.engine.ingest.log import Log, Reading
from agenteye.engine.readers import all_readers
from agenteye.engine.sources.local import LocalSource

MAX_WORKERS = 6
# Waking the engine for each small log would have it and the worker take turns at a cold processor cache.
_ANSWER_AFTER_BYTES = 12 << 20


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS) if os.name == "posix" and sys.executable else 0


class _Worker(NamedTuple):
    # The descriptor from which its answers are read.
    answers: int
    end: Callable[[], object]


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
            loads[worker] += _weight(log)
            self._turns[log] = (worker, len(shares[worker]))
        self._done = [0] * count
        self._workers: list[_Worker] = []
        start = _fork if _can_fork() else _spawn
        try:
            for share in shares:
                self._workers.append(start(share, folder, reading, niceness))
        except BaseException:
            self.close()
            raise

    def finished(self, log: Log, timeout: float | None) -> bool:
        """Whether no worker is, or will be, at work on the log."""
        worker, turn = self._turns.get(log, (0, 0))
        answers = self._workers[worker].answers
        while self._done[worker] < turn:
            poller = select.poll()
            poller.register(answers, select.POLLIN)
            if not poller.poll(None if timeout is None else timeout * 1000):
                return False
            self._done[worker] += len(os.read(answers, 4096)) or sys.maxsize
        return True

    def close(self) -> None:
        while self._workers:
            self._workers.pop().end()


def _weight(log: Log) -> int:
    return log.size + 50_000  # opening a file costs about as much as reading this


def _can_fork() -> bool:
    """A fork has nothing to import, but is safe only where no other thread can hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


def _fork(logs: list[Log], folder: str, reading: Reading, niceness: int) -> _Worker:
    all_readers()  # imported once, for all workers
    answers, theirs = os.pipe()
    try:
        pid = os.fork()
    except OSError:
        os.close(answers)
        os.close(theirs)
        raise
    if not pid:
        try:
            os.setpgid(0, 0)  # out of reach of Ctrl-C
            os.dup2(theirs, 1)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            os.close(answers)
            _work(logs, folder, reading, niceness)
        finally:
            os._exit(0)
    os.close(theirs)

    def end() -> None:
        os.close(answers)
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    return _Worker(answers, end)


def _spawn(logs: list[Log], folder: str, reading: Reading, niceness: int) -> _Worker:
    import pickle
    import subprocess
    import tempfile

    # Through a file, since writing to a pipe would wait for the worker to start.
    with tempfile.TemporaryFile() as orders:
        pickle.dump((folder, reading, niceness, len(logs)), orders)
        for start in range(0, len(logs), 200):
            pickle.dump(logs[start : start + 200], orders)
        orders.seek(0)
        # -P: a file in the current folder, which may be a watched one, must not be importable.
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(
            command, stdin=orders, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        )
    assert process.stdout

    def end() -> None:
        with process:
            process.kill()

    return _Worker(process.stdout.fileno(), end)


def _work(logs: list[Log], folder: str, reading: Reading, niceness: int) -> None:
    os.nice(niceness)
    bytes(8 << 20)  # once glibc has freed a block this large, it stops giving each chunk's memory back to the system
    gc.freeze()
    gc.set_threshold(50_000)
    source, cache, parent = LocalSource([]), BatchCache(folder, "", reading), os.getppid()
    done = done_bytes = 0
    for log in logs:
        follower = Follower(log, source, reading, BULK_CHUNK_BYTES)
        for _ in cache.store(log, follower.read_whole(), follower.is_sound):
            if os.getppid() != parent:
                return
        done, done_bytes = done + 1, done_bytes + _weight(log)
        if done_bytes > _ANSWER_AFTER_BYTES or log is logs[-1]:
            os.write(1, b"." * done)
            done = done_bytes = 0


def _work_to_order() -> None:
    import pickle

    folder, reading, niceness, count = pickle.load(sys.stdin.buffer)
    logs: list[Log] = []
    while len(logs) < count:
        logs += pickle.load(sys.stdin.buffer)
    _work(logs, folder, reading, niceness)


if __name__ == "__main__":
    _work_to_order()
