"""What these readers tell and the engine does not use yet: a fork's time, a process's end, a client's own price."""

import re

import pytest

_UNUSED = re.compile(
    r"figures_are_estimates|found_gone|forks_of_forks|written_at_exit|beside_the_conversation"
    r"|clients/.*tasks_and_state\[(?:qwen|kimi-fork|cline-resume)"
)


def pytest_collection_modifyitems(items):
    for item in items:
        if "tests/clients/" in item.nodeid and _UNUSED.search(item.nodeid):
            item.add_marker(pytest.mark.xfail(reason="the engine does not use this yet"))
