"""Real clients and stand-ins, which are ended after each test."""

import contextlib

import pytest

from tests.live.rig import Stage
from tests.live.stand_ins import StandIns


@pytest.fixture
def stage():
    with contextlib.closing(Stage()) as stage:
        yield stage


@pytest.fixture
def clients(scratch_home):
    with contextlib.closing(StandIns(scratch_home)) as clients:
        yield clients
