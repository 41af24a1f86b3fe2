"""No test leaves a sink attached for the next."""

import pytest

import agenteye
from agenteye.sdk.hub import hub
from tests.sdk.support import Memory


@pytest.fixture(autouse=True)
def nothing_attached():
    yield
    for handle in hub.handles:
        handle.stop()


@pytest.fixture
def errors():
    return []


@pytest.fixture
def emitted(errors):
    """Attaches a sink. Calling the result gives the events so far."""
    sink = Memory()
    handle = agenteye.attach(sink, on_error=errors.append)
    return lambda: handle.flush() and sink.events
