"""A program in a real pseudo-terminal, with a stopwatch on what it paints."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

COLUMNS, ROWS = 160, 48


class Terminal:
    def __init__(self, command, env):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self._lately = b""
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            command, env=env, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        while self._process.poll() is None:
            self.idle(0.05)
        os.close(self._master)

    def _read(self, seconds):
        try:
            data = os.read(self._master, 1 << 16) if select.select([self._master], [], [], seconds)[0] else b""
        except OSError:  # it has ended
            return b""
        self._lately = self._lately[-(1 << 17) :] + data
        return data

    def has_painted(self, text):
        return text.encode() in self._lately

    def until(self, text, since=None, limit=600):
        """Seconds from `since`, or from the start, until `text` is painted."""
        wanted, seen, deadline = text.encode(), b"", time.perf_counter() + limit
        while wanted not in seen:
            if time.perf_counter() > deadline or self._process.poll() is not None:
                raise RuntimeError(f"{text!r} was never painted")
            seen = seen[-len(wanted) :] + self._read(0.1)
        return time.perf_counter() - (since or self.began)

    def press(self, keys, text):
        """Seconds until the keys have painted `text`."""
        began = time.perf_counter()
        os.write(self._master, keys.encode())
        return self.until(text, began, limit=30)

    def idle(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def megabytes(self, field="VmHWM"):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def bytes_read(self):
        return int(Path(f"/proc/{self._process.pid}/io").read_text().split()[1])

    def cpu_seconds(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def cpu_percent(self, seconds):
        before = self.cpu_seconds()
        self.idle(seconds)
        return (self.cpu_seconds() - before) / seconds * 100
