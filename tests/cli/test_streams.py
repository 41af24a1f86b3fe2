"""Commands that start with a standard stream closed, as some service managers leave them."""

import subprocess

import pytest

from tests.support import AGENTEYE, FIXTURES

LOG = str(FIXTURES / "agenteye" / "run" / "events.jsonl")


def run_without(stream, *arguments):
    command = ["sh", "-c", f'exec "$@" {stream}>&-', "sh", *AGENTEYE, *map(str, arguments)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(
    "arguments",
    [("report", LOG), ("scan", LOG), ("flame", LOG), ("doctor", LOG), ("watch", "--plain", LOG), ("--help",)],
    ids=lambda arguments: arguments[0],
)
def test_a_closed_stdout_is_one_line(arguments):
    done = run_without(1, *arguments)
    assert (done.returncode, done.stderr) == (1, "agenteye: output: Bad file descriptor\n")


def test_a_command_that_prints_nothing_needs_no_stdout(tmp_path):
    assert run_without(1, "flame", LOG, "-o", tmp_path / "a.svg").returncode == 0
    assert "<svg" in (tmp_path / "a.svg").read_text()


def test_a_closed_stderr_keeps_complaints_out_of_stdout():
    done = run_without(2, "report", "missing")
    assert (done.returncode, done.stdout) == (1, "")


def test_a_closed_stdin_is_an_empty_one():
    done = run_without(0, "report", "-", "--json")
    assert (done.returncode, done.stderr) == (0, "")
