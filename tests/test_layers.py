"""Imports point one way, and what should be light stays light."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT, append, span

# A part may import only the parts in its own tuple and in those after it.
LAYERS = (
    ("cli",),
    ("tui", "sdk"),
    ("engine.views", "engine.outputs", "engine.flame", "engine.diagnosis", "engine.demo"),
    ("engine.monitor",),
    ("engine.session", "engine.profile"),
    ("engine.alerts", "engine.pipeline", "engine.news", "engine.state", "engine.ledger"),
    ("engine.ingest",),
    ("engine.readers", "engine.sources"),
    ("engine.records", "engine.sinks"),
)


def layer_of(module):
    """The engine's other modules, such as the model and redaction, lie below every layer."""
    parts = ((rank, f"agenteye.{name}.") for rank, names in enumerate(LAYERS) for name in names)
    return next((rank for rank, prefix in parts if f"{module}.".startswith(prefix)), len(LAYERS))


def imports():
    for top, package in (("engine", "agenteye.engine"), ("tui", "agenteye.tui"), ("src/agenteye/sdk", "agenteye.sdk")):
        for path in (ROOT / top).rglob("*.py"):
            module = ".".join((package, *path.relative_to(ROOT / top).with_suffix("").parts))
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def test_no_part_imports_one_above_it():
    assert [pair for pair in imports() if layer_of(pair[1]) < layer_of(pair[0])] == []


def test_only_the_screen_imports_textual():
    assert {module.split(".")[1] for module, name in imports() if name.startswith("textual")} == {"tui"}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import agenteye", {"textual", "rich", "msgspec", "asyncio"}),
        ("from agenteye.cli import main; main(['report', '--json', LOG])", {"textual", "rich", "google", "PIL"}),
    ],
)
def test_headless_use_loads_no_heavy_library(tmp_path, code, unwanted):
    log = append(tmp_path / "a.jsonl", *span("agent", "root", 0, 1, parent=None))
    script = f"import sys; LOG = {str(log)!r}; {code}; print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stderr
    assert "agenteye" in loaded.split()
    assert not unwanted & set(loaded.split())
