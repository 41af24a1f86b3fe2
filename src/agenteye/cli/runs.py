"""What `flame` and `scan` share: choosing runs and a width, and fitting the terminal."""

import argparse
import shutil
import sys
from typing import TYPE_CHECKING

from agenteye.cli.options import complain

if TYPE_CHECKING:
    from agenteye.engine.pipeline import Engine
    from agenteye.engine.state.tasks import Task

PIPE_COLUMNS = 120
_FEWEST_COLUMNS = 40


def add_run_options(parser: argparse.ArgumentParser, default: str) -> None:
    help_text = f"a run's id, the start of it, or its name; default: {default}"
    parser.add_argument("--run", dest="run_id", metavar="ID", help=help_text)
    parser.add_argument("--width", choices=("time", "tokens", "cost"), default="time", help="what to measure by")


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
    if count := engine.unread.count:
        complain(f"{count:,} of the logs' lines could not be read; agenteye doctor shows why")


def columns() -> int:
    size = shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPE_COLUMNS
    return max(size, _FEWEST_COLUMNS)
