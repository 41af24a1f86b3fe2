"""Processes that parse a large backlog side by side. What one of them leaves undone costs time alone."""

import contextlib
import gc
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator

import msgspec

from agenteye.engine import platform
from agenteye.engine.ingest.bookmark import Bookmark, Step
from agenteye.engine.ingest.follower import BULK_CHUNK_BYTES, follower_for
from agenteye.engine.ingest.log import Log
from agenteye.engine.readers import all_readers
from agenteye.engine.redact import Redactor
from agenteye.engine.sources.local import LocalSource

MAX_WORKERS = 6
# Waking the engine for each small log would have it and the worker take turns at a cold processor cache.
_ANSWER_BYTES = 256 << 10
_PIPE_BYTES, _LENGTH_BYTES = 1 << 20, 4

_Job = tuple[int, Log, Bookmark]
_decode_answer = msgspec.msgpack.Decoder(tuple[int, Step]).decode


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS) if not platform.is_windows() and sys.executable else 0


class Workers:
    """Each worker gets its share at the start, and sends the steps of its logs through a pipe."""

    def __init__(self, jobs: list[tuple[Log, Bookmark]], redact: dict[str, str], niceness: int) -> None:
        shares: list[list[_Job]] = [[] for _ in range(min(worker_count(), len(jobs)))]
        loads = [0] * len(shares)
        for index, (log, bookmark) in enumerate(jobs if shares else ()):
            worker = loads.index(min(loads))
            shares[worker].append((index, log, bookmark))
            loads[worker] += log.size + 50_000  # opening a file costs about as much as reading this
        # How to end each worker, by the descriptor of its pipe.
        self._ends: dict[int, Callable[[], object]] = {}
        start = _fork if _can_fork() else _spawn
        with contextlib.suppress(OSError):
            for share in shares:
                pipe, self._ends[pipe] = start(share, redact, niceness)
                _widen(pipe)

    def answers(self, timeout: float) -> Iterator[tuple[int, Step] | None]:
        """Each step with the index of its job, and None whenever there was none in time."""
        buffers = {pipe: bytearray() for pipe in self._ends}
        poller = select.poll()
        for pipe in buffers:
            poller.register(pipe, select.POLLIN)
        while buffers:
            ready = poller.poll(timeout * 1000)
            if not ready:
                yield None
            for pipe, _ in ready:
                if data := os.read(pipe, _PIPE_BYTES):
                    buffers[pipe] += data
                    yield from _whole_answers(buffers[pipe])
                else:
                    poller.unregister(pipe)
                    del buffers[pipe]

    def close(self) -> None:
        while self._ends:
            self._ends.popitem()[1]()


def _whole_answers(buffer: bytearray) -> Iterator[tuple[int, Step]]:
    while len(buffer) >= (end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES])):
        answer = _decode_answer(buffer[_LENGTH_BYTES:end])
        del buffer[:end]
        yield answer


def _widen(pipe: int) -> None:
    import fcntl

    with contextlib.suppress(OSError, AttributeError):  # only Linux can
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _can_fork() -> bool:
    """A fork has nothing to import, but is safe only where no other thread can hold a lock."""
    return platform.system() == "linux" and threading.active_count() == 1


def _fork(jobs: list[_Job], redact: dict[str, str], niceness: int) -> tuple[int, Callable[[], object]]:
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
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # so that each pipe breaks if the engine is killed
            _work(jobs, redact, niceness)
        finally:
            os._exit(0)
    os.close(theirs)

    def end() -> None:
        os.close(answers)
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    return answers, end


def _spawn(jobs: list[_Job], redact: dict[str, str], niceness: int) -> tuple[int, Callable[[], object]]:
    import pickle
    import subprocess
    import tempfile

    # Through a file, since writing to a pipe would wait for the worker to start.
    with tempfile.TemporaryFile() as orders:
        pickle.dump((redact, niceness, len(jobs)), orders)
        for start in range(0, len(jobs), 200):
            pickle.dump(jobs[start : start + 200], orders)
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

    return process.stdout.fileno(), end


def _work(jobs: list[_Job], redact: dict[str, str], niceness: int) -> None:
    os.nice(niceness)
    bytes(8 << 20)  # once glibc has freed a block this large, it stops giving each chunk's memory back to the system
    gc.freeze()
    gc.set_threshold(50_000)
    source, redactor, encode = LocalSource([]), Redactor(redact), msgspec.msgpack.Encoder().encode
    with open(1, "wb", _ANSWER_BYTES) as pipe:
        for index, log, bookmark in jobs:
            for step in follower_for(log, source, bookmark, redactor, BULK_CHUNK_BYTES).read_whole():
                answer = encode((index, step))
                pipe.write(len(answer).to_bytes(_LENGTH_BYTES) + answer)


def _work_to_order() -> None:
    import pickle

    redact, niceness, count = pickle.load(sys.stdin.buffer)
    jobs: list[_Job] = []
    while len(jobs) < count:
        jobs += pickle.load(sys.stdin.buffer)
    _work(jobs, redact, niceness)


if __name__ == "__main__":
    _work_to_order()
