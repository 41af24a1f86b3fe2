"""Real clients in tmux panes, against the scripted server of ../shared/tools/rig."""

import contextlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil
import pytest

from agenteye.engine.probing.machine import UNDER
from tests.ssh.servers import Server
from tests.support import AGENTEYE, SHARED, append, program, run_cli

HERE = Path(__file__).parent
RIG = SHARED / "tools" / "rig"
CLIENTS = ("claude", "codex", "codex --no-daemon", "gemini")
ASKS = "Do you want to|Would you like to|Allow once|Which database"


def _agentrig():
    if not RIG.is_dir():
        pytest.skip("the rig in ../shared is absent")
    if not (HERE / "node_modules").is_dir():
        pytest.skip("the clients are absent: npm install --prefix tests/live")
    for name in ("tmux", "node", "unshare"):
        program(name)
    spec = importlib.util.spec_from_file_location("agentrig", RIG / "agentrig.py")
    module = importlib.util.module_from_spec(spec)
    exec(compile(spec.loader.get_source("agentrig"), spec.origin, "exec"), vars(module))  # leaves no .pyc there
    module.__file__ = str(HERE / "more_states.py")  # what it starts as its supervisor
    return module


def eventually(look, test, seconds=40):
    """What `look` gives once it passes the test."""
    deadline = time.monotonic() + seconds
    while not test(seen := look()):
        assert time.monotonic() < deadline, f"still {seen}"
        time.sleep(0.1)
    return seen


class Stage:
    """A rig, and agenteye as the user of its home would run it."""

    def __init__(self):
        agentrig = _agentrig()
        # Sockets live in it, so its path must be short.
        self.rig = agentrig.Rig(tempfile.mkdtemp(prefix="rig", dir="/tmp"))
        self.rig.env["RIG_FOLDER"] = str(RIG)
        self.rig.init()
        self.home, self.tmux, self.screen = self.rig.home, self.rig.tmux, self.rig.screen
        self.ready = agentrig.READY
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", UNDER: str(os.getpid())}
        self._closing = contextlib.ExitStack()
        self._closing.callback(shutil.rmtree, self.rig.root, ignore_errors=True)
        self._closing.callback(self.rig.stop)

    def close(self):
        self._closing.close()

    def launch(self, command, plan=False):
        client, *arguments = shlex.split(command)
        self.rig.up(ttl=900)
        return self.rig.launch(client, str(HERE / "node_modules" / ".bin" / client), arguments, plan)

    def start(self, command, state=None, plan=False):
        pane = self.launch(command, plan)
        client = command.split()[0]
        if client == "codex" and (self.home / ".codex/hooks.json").exists():
            self.shows(pane, "(?i)trust")
            time.sleep(1.5)
            self.tmux("send-keys", "-t", pane, "Down", "Enter")
        self.rig.ready(client, pane)
        if state:
            self.say(pane, state)
        return pane

    def say(self, pane, state):
        self.rig.say(pane, state)
        if state in ("gated", "edit", "question"):
            self.shows(pane, ASKS)

    def shows(self, pane, pattern):
        return eventually(lambda: self.screen(pane), lambda text: re.search(pattern, text), 90)

    def approve(self, pane):
        before = len(self.commands())
        self.tmux("send-keys", "-t", pane, "Enter")
        eventually(self.commands, lambda running: len(running) > before)

    def commands(self):
        """The slow commands that run. A sandbox gives them other pids than they think they have."""
        found = []
        for process in psutil.Process(int((self.rig.root / "running").read_text())).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process.pid] * (process.cmdline() == ["sleep", "3600"])
        return found

    def kill(self, pane):
        for pid in self.rig.describe(pane)["pids"]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def calls(self, state):
        return sum(call["state"] == state for call in self.rig.calls())

    def is_quiet(self, state):
        """A loop calls about once a second."""
        before = self.calls(state)
        time.sleep(3)
        return self.calls(state) == before

    def run(self, *arguments, **variables):
        return run_cli(*arguments, env=self.env | variables)

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def task(self, identity=None):
        """The one top task, or the one named, as a new agenteye sees it."""
        tasks = self.json("status")["tasks"]
        (task,) = [task for task in tasks if task["id"] == identity or not (identity or task["parent"])]
        return task

    def ssh(self):
        """The arguments that reach this home as the host `box`."""
        server = Server(self.rig.root / "ssh", environment={"HOME": self.home})
        self._closing.callback(server.close)
        return "--ssh-command", server.command(), "--no-cache"

    def watch(self, *arguments):
        """Starts an agenteye that stays."""
        watch = Watch(Path(tempfile.mkdtemp(dir=self.rig.root)), arguments, self.env)
        self._closing.callback(watch.close)
        return watch

    def in_a_pane(self, *arguments):
        """agenteye on a terminal in the agents' own tmux."""
        variables = [f"{name}={value}" for name, value in self.env.items()]
        command = f"{shlex.join(['env', *variables, *AGENTEYE, *arguments])}; echo exit=$?; exec cat"
        return self.tmux("new-window", "-P", "-F", "#{pane_id}", command)

    def current_pane(self):
        return self.tmux("display", "-p", "#{pane_id}")


class Watch:
    def __init__(self, folder, arguments, env):
        self._states, self._alerts = (append(folder / name, "") for name in ("states", "alerts"))
        hooks = ("--on-state", f"cat >>{self._states}", "--on-alert", f"cat >>{self._alerts}")
        command = [*AGENTEYE, "watch", "--plain", *hooks, *arguments]
        self._process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        # Its statuses, each with when it came.
        self.lines = [(0, "")]
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with self._process.stdout as out:
            for line in out:
                self.lines += [(time.time(), line)] * (line.split()[1] not in ("ALERT", "source"))

    def close(self):
        self._process.terminate()
        self._process.wait()
        self._reader.join()

    def says(self, pattern):
        """Waits until that is its latest status, and no guess. Returns when it became so."""
        return eventually(
            lambda: self.lines[-1], lambda last: re.search(pattern, last[1]) and "(guess)" not in last[1]
        )[0]

    def told(self, count):
        """What `--on-state` was given, once there are so many."""
        lines = eventually(lambda: self._states.read_text().splitlines(), lambda lines: len(lines) >= count)
        return list(map(json.loads, lines))

    def alerts(self):
        return list(map(json.loads, self._alerts.read_text().splitlines()))
