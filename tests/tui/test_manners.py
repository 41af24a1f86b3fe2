"""The screen keeps to views, and to what Textual makes public."""

import ast
import subprocess
import sys

from textual.app import App
from textual.screen import Screen

from tests.support import ROOT, append, span


def names():
    for path in (ROOT / "tui").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute | ast.FunctionDef | ast.AsyncFunctionDef):
                yield path.relative_to(ROOT / "tui").as_posix(), getattr(node, "attr", None) or node.name


def test_no_name_of_ours_is_a_private_one_of_textuals():
    private = {name for each in (App(), Screen()) for name in dir(each) if name[0] == "_" and name[1] != "_"}
    assert {pair for pair in names() if pair[1] in private} == set()


def test_only_views_reach_into_the_engine():
    assert {file for file, name in names() if name in ("engine", "watchdog", "database")} == set()


def test_a_crash_prints_no_variable(tmp_path):
    log = append(tmp_path / "a.jsonl", *span("agent", "root", 0, 1, None))
    script = f"""
from agenteye.engine.monitor import Monitor
from agenteye.tui.app import MonitorApp
from agenteye.tui.settings import screen_settings
from tests.support import session_on

class Broken(MonitorApp):
    def after_snapshot(self):
        unredacted = "private" + "-words"
        raise ValueError("a bug of ours")

    def on_ready(self):
        self.after_snapshot()

with session_on({str(log)!r}) as session:
    Broken(Monitor(session), screen_settings(session.config, None, None)).run(headless=True)
"""
    path = append(tmp_path / "crash.py", f"import sys; sys.path.append({str(ROOT)!r})", script)
    printed = subprocess.run([sys.executable, path], capture_output=True, text=True, check=False, timeout=60).stderr
    assert "a bug of ours" in printed
    assert "private-words" not in printed
