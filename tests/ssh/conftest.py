"""Servers and relays that are closed after each test."""

import contextlib

import pytest

from tests.ssh.servers import Relay, Server


@pytest.fixture
def serve(tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            server = Server(tmp_path_factory.mktemp("sshd"), *arguments, **options)
            return stack.enter_context(contextlib.closing(server))

        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(params=["python", "busybox"])
def either_server(serve, request):
    return serve(request.param)


@pytest.fixture(params=["python", "system", "busybox", "posix"])
def any_server(serve, request):
    return serve(request.param)


@pytest.fixture
def relay_to():
    with contextlib.ExitStack() as stack:
        yield lambda server, **options: stack.enter_context(contextlib.closing(Relay(server.port, **options)))
