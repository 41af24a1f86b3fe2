"""Watches 20 hosts on loopback in a real terminal, and prints the idle CPU and the time from append to screen.

Run it with the project's Python, on Linux, with OpenSSH's sshd installed.
"""

import argparse
import contextlib
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import AGENTEYE, environment, p95, show
from benchmarks.terminal import Terminal

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.ssh.servers import Server
from tests.support import append, span

OLD_LOGS_PER_HOST = 50


def write_logs(folder, host):
    """Some history, and one agent that is at work. Returns that agent's log."""
    for number in range(OLD_LOGS_PER_HOST):
        old = append(folder / "old" / f"{number}.jsonl", *span("agent", "root", 0, 1, None, run=f"{host}-{number}"))
        os.utime(old, (time.time() - 86400,) * 2)
    return append(folder / "now.jsonl", *span("agent", "root", 0, None, None, host, time.time(), name=f"on-{host}"))


def cpu_seconds(pids):
    """With that of the children that they have waited for."""
    ticks = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(server, scratch, options):
    hosts = [f"host{number:02}" for number in range(options.hosts)]
    logs = {host: write_logs(server.home / host, host) for host in hosts}
    command = [AGENTEYE, "watch", "--ssh-command", server.command(), *(f"{host}:~/{host}" for host in hosts)]
    with Terminal(command, environment(scratch)) as terminal:
        terminal.until("on-host", limit=60)
        terminal.idle(8)
        # agenteye is among the clients, since its command line names the same config.
        sides = (server.clients(), server.remote_processes())
        assert len(sides[0]) == len(hosts) + 1
        before = [cpu_seconds(pids) for pids in sides]
        terminal.idle(options.idle)
        here, there = ((cpu_seconds(p) - used) / options.idle * 100 for p, used in zip(sides, before, strict=True))
        show("idle CPU of agenteye and its ssh clients", here, "%", 10)
        show("idle CPU on each remote host", there / len(hosts), "%")
        delays, chance = [], random.Random(1)
        for number in range(options.appends):
            host, word = chance.choice(hosts), f"mark{number:04}"
            began = time.perf_counter()
            append(logs[host], *span("tool", word, 0, None, run=host, base=time.time()))
            delays.append(terminal.until(word, began, limit=10) * 1000)
            terminal.idle(chance.uniform(0.1, 0.6))
        show("append to screen, median", median(delays), "ms")
        show(f"append to screen, p95 of {len(delays)}", p95(delays), "ms", 500)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=20)
    parser.add_argument("--idle", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--appends", type=int, default=60)
    parser.add_argument("--shell", action="store_true", help="hosts without Python")
    options = parser.parse_args()
    print(f"{options.hosts} hosts on loopback, {OLD_LOGS_PER_HOST + 1} logs each; load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch) / "sshd", "system" if options.shell else "python")
        with contextlib.closing(server):
            measure(server, Path(scratch), options)


if __name__ == "__main__":
    main()
