"""`agenteye resume`."""

import argparse
import os
import sys

from agenteye.cli.options import SOURCE_HELP, add_shared_options, config_from, open_session
from agenteye.cli.runs import add_task

SUMMARY = "start the client on a conversation, in its folder"
EXAMPLES = """\
  agenteye resume 5e55                     in a new tmux window, or else on this terminal
  agenteye resume 'Fix the cart' --print   only print the command
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_task(parser)
    parser.add_argument("--print", action="store_true", help="only print `cd FOLDER && COMMAND`")
    parser.add_argument("--source", dest="sources", action="append", default=[], metavar="SOURCE", help=SOURCE_HELP)
    add_shared_options(parser)


def run(options: argparse.Namespace) -> int:
    from agenteye.engine.live.resume import command_for, open_window, resumption_of
    from agenteye.engine.views.lookup import task_named

    with open_session(options, config_from(options)) as session:
        engine = session.read_once().engine
        resumption = resumption_of(engine, task_named(engine, options.task))
        if options.print:
            print(resumption.line)
            return 0
        command = command_for(resumption, [tailer.source for tailer in session.tailers])
    if open_window(resumption, command):
        print(resumption.opened)
        return 0
    sys.stdout.flush()
    os.execvp(command[0], command)
