"""Every test runs with a scratch home, so that none can see this machine's own agent logs."""

import pytest

from agenteye.engine.sources.defaults import VARIABLES


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in (*VARIABLES, "XDG_CACHE_HOME", "AGENTEYE_FILE", "NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    return home
