"""`agenteye status`."""

import argparse
import gc
import sys

from agenteye.cli.options import add_shared_options, add_sources, config_from, exit_status, open_session

SUMMARY = "one short line for a tmux or shell bar: who needs you, who works, today's dollars, the fullest quota"
EXAMPLES = """\
  agenteye status
  agenteye status @local devbox: --json
  tmux set -g status-right '#(agenteye status)'
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_shared_options(parser)


def run(options: argparse.Namespace) -> int:
    gc.disable()  # a bar runs this every few seconds, and most of that is imports
    from agenteye.engine.glyphs import asciified
    from agenteye.engine.views.bar import bar_json, bar_line, bar_of

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    config = config_from(options)
    with open_session(options, config) as session:
        _ = session.watchdog
        bar = bar_of(session.read_once())
        if options.json:
            from agenteye.engine.views.report import write_json

            write_json(bar_json(session.engine, bar), sys.stdout.buffer)
        else:
            line = bar_line(bar)
            print(asciified(line) if config.ascii else line)
        sys.stdout.flush()
        return exit_status(session)
