"""`agenteye flame`."""

import argparse
import sys
from typing import TYPE_CHECKING

from agenteye.cli.options import add_shared_options, add_sources, complain, config_from, exit_status, open_session
from agenteye.cli.runs import (
    PIPE_COLUMNS,
    add_run_options,
    chosen_run,
    columns,
    mention_unread,
    refuse_a_log,
    wants_colour,
    write_out,
)
from agenteye.engine.errors import UsageError

if TYPE_CHECKING:
    from agenteye.engine.profile.chart import Chart

SUMMARY = "one run's flame chart, by time, tokens or cost"
EXAMPLES = """\
  agenteye flame ./sessions                        the latest run
  agenteye flame ./sessions --width cost -o run.svg
  agenteye flame ./sessions --merge --format speedscope -o all.json
"""
_ENDINGS = {
    ".svg": "svg",
    ".png": "png",
    ".speedscope.json": "speedscope",
    ".json": "d3",
    ".folded": "collapsed",
    ".collapsed": "collapsed",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_run_options(parser, "the latest")
    formats = ("text", "collapsed", "d3", "speedscope", "svg", "png")
    parser.add_argument("--format", choices=formats, help="default: by the ending of -o, or else text")
    parser.add_argument("--merge", action="store_true", help="add spans up by name, over all runs or the one in --run")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: stdout")
    add_shared_options(parser)


def run(options: argparse.Namespace) -> int:
    from agenteye.engine.profile.chart import chart_of, merged_chart
    from agenteye.engine.profile.runs import all_runs, latest_run
    from agenteye.engine.profile.tree import load_run

    path = None if options.output == "-" else options.output
    implied = (name for ending, name in _ENDINGS.items() if (path or "").lower().endswith(ending))
    chosen = options.format or next(implied, "text")
    if chosen == "png" and not path and sys.stdout.isatty():
        raise UsageError("a PNG cannot be shown here: add -o FILE")
    config = config_from(options)
    with open_session(options, config) as session:
        engine = session.read_once().engine
        mention_unread(engine)
        status = exit_status(session)
        task = chosen_run(engine, options.run_id) if options.run_id else latest_run(engine)
        if task is None:
            return status or UsageError.exit_status
        if options.merge:
            tasks = [task] if options.run_id else all_runs(engine)
            chart = merged_chart((load_run(engine, each) for each in tasks), options.width)
        else:
            chart = chart_of(load_run(engine, task), options.width)
        refuse_a_log(path, session)
    for note in chart.notes if path or chosen != "text" else ():
        complain(note)
    write_out([_drawn(chart, chosen, config.ascii, to_stdout=not path)], path)
    return status


def _drawn(chart: "Chart", chosen: str, ascii_only: bool, to_stdout: bool) -> bytes:
    from agenteye.engine.glyphs import asciified
    from agenteye.engine.profile.flame.export import render
    from agenteye.engine.profile.flame.text import as_text

    if chosen != "text":
        return render(chart, chosen)
    text = as_text(chart, columns() if to_stdout else PIPE_COLUMNS, to_stdout and wants_colour())
    return (asciified(text) if ascii_only else text).encode(sys.stdout.encoding if to_stdout else "utf-8", "replace")
