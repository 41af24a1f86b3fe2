"""`agenteye --help`."""

import re

from tests.support import ROOT, run_cli


def test_every_command_is_listed_once_under_a_purpose():
    text = run_cli("--help").stdout
    groups = {
        purpose: re.findall(r"(?m)^  (\w+)", body) for purpose, body in re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", text)
    }
    del groups["Examples"]
    modules = [path.stem for path in (ROOT / "src/agenteye/cli/commands").glob("[a-z]*.py")]
    assert sorted(name for names in groups.values() for name in names) == sorted(modules)
    assert {"jump", "stop"} <= set(groups["Act on an agent"])
    assert max(map(len, text.splitlines())) < 80
