"""Every test has a scratch home and sees only the processes that it started, never this machine's own agents."""

import os

import pytest

from agenteye.engine.probing.machine import UNDER
from agenteye.engine.sources.defaults import VARIABLES


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in (*VARIABLES, "XDG_CACHE_HOME", "AGENTEYE_FILE", "NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each command would compile the engine again
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv(UNDER, str(os.getpid()))
    return home
