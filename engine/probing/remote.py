"""A machine that is reached through its shell: by /proc where it has one, else by ps and lsof."""

import json
import re
import shlex
import time
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agenteye.engine import platform
from agenteye.engine.probing.local import lock_holders
from agenteye.engine.probing.machine import (
    MAX_FILE_BYTES,
    MAX_FILES,
    RUN_SECONDS,
    UNDER,
    Ending,
    Machine,
    Message,
    Process,
    Setting,
    Unseen,
    parse_start,
)

# Begins each record. No path or argument holds a zero byte, and what does is turned into lines first.
_NEXT = r"printf '\0%s\n'"
_FINISHED = "\0finished\n"
# A login that runs no shell of the user's own lacks the places where tmux is installed on a Mac.
USUAL_PATH = '"$PATH:/usr/sbin:/usr/local/bin:/opt/homebrew/bin"'
_PREAMBLE = f"export LC_ALL=C TZ=UTC0 PATH={USUAL_PATH}\n"
_STAT = re.compile(r"^(\d+) \((.*)\) (\S) (\d+) (?:\S+ ){17}(\d+) ", re.MULTILINE)
_ALL_STATS = (
    "below() { for c in $(cat /proc/$1/task/*/children); do cat /proc/$c/stat; below $c; done; }; "
    f'if [ -n "${UNDER}" ]; then below "${UNDER}"; else cat /proc/[0-9]*/stat; fi'
)
_PS = "ps -o pid= -o ppid= -o state= -o lstart= -o ucomm="
_PS_LINE = re.compile(r"^ *(\d+) +(\d+) +(\S)\S* +(\w{3} \w{3} +\d+ [\d:]+ \d{4}) +(.*?) *$", re.MULTILINE)


class _Facts(NamedTuple):
    has_proc: bool
    booted_at: float
    ticks: int
    pid_domain: str | None


class RemoteMachine(Machine):
    def __init__(self, run: Callable[[str], bytes], skew: Callable[[], float], variables: Collection[str]) -> None:
        super().__init__(variables)
        self._run, self._skew = run, skew

    def _script(self, script: str) -> str:
        """Its output, if its last command succeeded."""
        text = self._run(f"{_PREAMBLE}{{ {script}\n}} && {_NEXT} finished").decode(errors="replace")
        if not text.endswith(_FINISHED):
            raise Unseen(text.strip()[-200:] or "the host cannot tell")
        return text.removesuffix(_FINISHED)

    def _for_each(self, words: Sequence[object], body: str, before: str = ":") -> dict[str, str]:
        """What `body` prints for each word, which it knows as $x."""
        loop = f'for x in {shlex.join(map(str, words))}; do {_NEXT} "$x"; {body}; done; :'
        return _records(self._script(f"{before} && {{ {loop}; }}"))

    @cached_property
    def _facts(self) -> _Facts:
        asked = ("uname -s", "grep btime /proc/stat", "getconf CLK_TCK", "cat /etc/machine-id")
        said = self._for_each((*asked, "readlink /proc/self/ns/pid"), "$x")
        system, boot, ticks, machine, namespace = (text.strip() for text in said.values())
        if system != "Linux" or not boot[6:].isdigit():
            return _Facts(False, 0, 0, system.lower() or None)
        return _Facts(True, int(boot[6:]), int(ticks) if ticks.isdigit() else 100, f"linux:{machine}:{namespace}")

    def now(self) -> float:
        return time.time() + self._skew()

    def pid_domain(self) -> str | None:
        return self._facts.pid_domain

    def processes(self, pids: Collection[int]) -> dict[int, Process]:
        if not pids:
            return {}
        if self._facts.has_proc:
            script = f"cat {' '.join(f'/proc/{pid:d}/stat' for pid in pids)}; cat /proc/self/stat >/dev/null"
        else:
            script = f"{_PS} -ax"
        return {process.pid: process for process in self._table(script) if process.pid in pids}

    def named(self, pattern: str) -> list[Process]:
        if self._facts.has_proc:
            line = shlex.quote(rf"^[0-9]+ \(({pattern})\) ")
            return self._table(f"{_ALL_STATS} | grep -E {line}; [ $? -lt 2 ]")
        return [process for process in self._table(f"{_PS} -ax") if re.fullmatch(pattern, process.name)]

    def _table(self, script: str) -> list[Process]:
        text, facts = self._script(script), self._facts
        if facts.has_proc:
            return [
                Process(int(pid), int(parent), name, start, facts.booted_at + int(start) / facts.ticks, state == "T")
                for pid, name, state, parent, start in _STAT.findall(text)
                if state not in "ZX"
            ]
        return [
            Process(int(pid), int(parent), name, start, parse_start(start) or 0, state == "T")
            for pid, parent, state, start, name in _PS_LINE.findall(text)
            if state != "Z"
        ]

    def _read_commands(self, pids: list[int]) -> dict[int, list[str]]:
        if self._facts.has_proc:
            said = self._for_each(pids, r"head -c 2000 /proc/$x/cmdline | tr '\n\0' ' \n'")
            return {int(pid): text.splitlines() for pid, text in said.items() if text}
        return {
            int(pid): text.split() for pid, text in self._for_each(pids, "ps -ww -o command= -p $x").items() if text
        }

    def _read_settings(self, pids: list[int]) -> dict[int, Setting]:
        """The other variables, which may hold secrets, never leave the host."""
        if self._facts.has_proc:
            folder, variables = "readlink /proc/$x/cwd && cat /proc/$x/stat", r"tr '\n\0' ' \n' </proc/$x/environ"
        else:
            folder = "lsof -a -d cwd -Fn -p $x | sed -n 's/^n//p'; ps -o tty= -p $x"
            variables = r"""ps eww -o command= -p $x | awk '{gsub(/ [A-Za-z_][A-Za-z0-9_]*=/, "\n&"); print}'"""
        wanted = shlex.quote(f"^ ?({'|'.join(self._variables)})=")
        found = {}
        for pid, text in self._for_each(pids, f"{folder}; {variables} | grep -E {wanted}").items():
            if text.startswith("/") and text.count("\n") > 1:
                first, second, *rest = text.splitlines()
                tty = (platform.terminal_in if self._facts.has_proc else platform.terminal_named)(second)
                found[int(pid)] = Setting(first, tty, dict(line.lstrip().partition("=")[::2] for line in rest))
        return found

    def _resolve(self, paths: list[str]) -> list[str | None]:
        said = self._for_each([path for path in paths if "\0" not in path], '(cd -P "$x" && pwd -P)')
        return [said.get(path, "").removesuffix("\n") or None for path in paths]

    def holders(self, folder: str, suspects: Collection[int]) -> dict[str, int]:
        enter = f"cd -P {shlex.quote(folder)}"
        if self._facts.has_proc:
            files, _, table = self._script(f"{enter} && ls -1i && {_NEXT} && cat /proc/locks").partition("\0")
            pids, inodes = lock_holders(table), re.findall(r"^ *(\d+) (.*)$", files, re.MULTILINE)
            return {name: pids[int(inode)] for inode, name in inodes if int(inode) in pids}
        opened = 'lsof -Fn -p $x | while IFS= read -r f; do [ "${f%/*}" != "n$PWD" ] || echo "${f##*/}"; done'
        said = self._for_each(list(suspects), opened, f"{enter} && command -v lsof >/dev/null")
        return {name: int(pid) for pid, names in said.items() for name in names.splitlines()}

    def files(self, folder: str, pattern: str) -> dict[str, bytes]:
        each = f'[ -f "$x" ] && [ ! -h "$x" ] || continue; {_NEXT} "$x"; tail -c {MAX_FILE_BYTES} "./$x"'
        loop = f"n=0; for x in {pattern}; do [ $((n += 1)) -le {MAX_FILES} ] || break; {each}; done; :"
        text = self._script(f"cd {shlex.quote(folder)} && command -v tail >/dev/null && {{ {loop}; }}")
        return {name: content.encode() for name, content in _records(text).items()}

    def run(self, words: Sequence[str]) -> str:
        return self._script(f"{shlex.join(words)} 2>&1")

    def exchange(self, socket: str, messages: Sequence[Message]) -> list[Message]:
        program = Path(__file__).with_name("websocket.py").read_text(encoding="utf-8")
        words = ["python3", "-I", "-S", "-B", "-c", program, json.dumps([socket, messages, RUN_SECONDS])]
        try:
            return list(json.loads(self._script(shlex.join(words))))
        except (Unseen, ValueError):
            raise Unseen(f"{socket} cannot be reached; that takes python3 on the host") from None

    def end(self, process: Process, how: Ending) -> bool:
        """The check and the signal are one request, so that no delay on the link can come between them."""
        pid = f"{process.pid:d}"
        if self._facts.has_proc:
            start = f"sed 's/.*) //' /proc/{pid}/stat | cut -d' ' -f20"
        else:
            start = f"ps -o lstart= -p {pid} | sed 's/^ *//; s/ *$//'"
        same = f'[ "$({start})" = {shlex.quote(process.started or "?")} ]'
        return bool(self._script(f"if {same}; then kill -s {how} {pid} 2>&1 && echo sent; fi"))


def _records(text: str) -> dict[str, str]:
    return dict(record.partition("\n")[::2] for record in text.split("\0")[1:])
