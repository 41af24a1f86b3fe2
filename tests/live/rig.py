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
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from agenteye.engine.probing.machine import UNDER
from tests.support import AGENTEYE, SHARED, program, run_cli

HERE = Path(__file__).parent
RIG = SHARED / "tools" / "rig"
CLIENTS = ("claude", "codex", "codex --no-daemon", "gemini")
ASKS = "Do you want to|Would you like to|Allow once|Which database"


def _agentrig():
    if not RIG.is_dir():
        pytest.skip("the rig in ../shared is absent")
    if not (HERE / "node_modules").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the clients are absent: npm install --prefix tests/live"
        )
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
        time.sleep(4)
        return self.calls(state) == before

    def run(self, *arguments, **variables):
        return run_cli(*arguments, env=self.env | variables)

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def task(self, state, line="", *sources):
        """The one top task, once a new agenteye sees it in this state for sure."""

        def fits(tasks):
            seen = [(task["state"], line in task["status_line"], task["state_is_guess"]) for task in tasks]
            return seen == [(state, True, False)]

        def tops():
            return [task for task in self.json("status", *sources)["tasks"] if not task["parent"]]

        return eventually(tops, fits)[0]

    def watch(self, *arguments):
        """Starts an agenteye that stays. Returns what gives its lines, and the tasks and alerts that it has told of."""
        files = [self.rig.root / name for name in ("lines", "states", "alerts")]
        for file in files:
            file.write_text("")
        hooks = ("--on-state", f"cat >>{files[1]}", "--on-alert", f"cat >>{files[2]}")
        with files[0].open("w") as out:
            command = [*AGENTEYE, "watch", "--plain", *hooks, *map(str, arguments)]
            process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=sys.stderr)
        self._closing.callback(process.wait)
        self._closing.callback(process.terminate)
        return Watch(*files)


class Watch:
    def __init__(self, lines, states, alerts):
        self._lines, self._states, self._alerts = lines, states, alerts

    def says(self, pattern):
        """Waits until that is its latest status."""

        def latest():
            return "".join([line for line in self._lines.read_text().splitlines() if " ALERT " not in line][-1:])

        return eventually(latest, lambda line: re.search(pattern, line) and "(guess)" not in line)

    def told(self, count):
        lines = eventually(lambda: self._states.read_text().splitlines(), lambda lines: len(lines) >= count)
        return list(map(json.loads, lines))

    def alerts(self):
        return list(map(json.loads, self._alerts.read_text().splitlines()))
