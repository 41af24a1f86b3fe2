"""What the commands about one run share: choosing it, fitting the terminal, and writing a file."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from agenteye.cli.options import complain
from agenteye.engine.errors import AgenteyeError, UsageError, reason_of

if TYPE_CHECKING:
    from agenteye.engine.history.task import Task
    from agenteye.engine.pipeline import Engine
    from agenteye.engine.session import Session

PIPE_COLUMNS = 120
_FEWEST_COLUMNS = 40
TASK_HELP = "a task's id, a unique start of it, the client's own id for the conversation, or a unique name"


def add_run_options(parser: argparse.ArgumentParser, default: str) -> None:
    help_text = f"a run's id, the start of it, or its name; default: {default}"
    parser.add_argument("--run", dest="run_id", metavar="ID", help=help_text)
    parser.add_argument("--width", choices=("time", "tokens", "cost"), default="time", help="what to measure by")


def add_task(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=TASK_HELP)


def chosen_run(engine: "Engine", wanted: str) -> "Task | None":
    """None, once the user has been told which runs there are."""
    from agenteye.engine.profile.runs import UnknownRun, run_named

    try:
        return run_named(engine, wanted)
    except UnknownRun as error:
        complain(str(error))
        for line in error.listing:
            print(f"  {line}", file=sys.stderr)
        return None


def mention_unread(engine: "Engine") -> None:
    if count := engine.accounts.unread_count:
        complain(f"{count:,} of the logs' lines could not be read; agenteye doctor shows why")


def columns() -> int:
    size = shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPE_COLUMNS
    return max(size, _FEWEST_COLUMNS)


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def refuse_a_log(path: str | None, session: "Session") -> None:
    """Watched files are only read."""
    files = (file for tailer in session.tailers for file in tailer.catalog.by_path.values() if file.format)
    exists = os.path.exists
    if (
        path
        and exists(path)
        and any(exists(file.info.path) and os.path.samefile(file.info.path, path) for file in files)
    ):
        raise UsageError(f"{path} is one of the logs being read: choose another file")


def write_out(pieces: Iterable[bytes], path: str | None) -> None:
    """To a file, or else to stdout."""
    if path is None:
        sys.stdout.buffer.writelines(pieces)
        return
    try:
        with open(path, "wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise AgenteyeError(f"{path}: {reason_of(error)}") from None
