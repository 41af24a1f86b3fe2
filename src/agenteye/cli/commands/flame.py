"""`agenteye flame`."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from agenteye.cli.options import add_shared_options, add_sources, complain, config_from, exit_status, open_session
from agenteye.cli.runs import PIPE_COLUMNS, add_run_options, chosen_run, columns, mention_unread
from agenteye.engine.errors import AgenteyeError, UsageError, reason_of

if TYPE_CHECKING:
    from agenteye.engine.profile.chart import Chart
    from agenteye.engine.session import Session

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
        if path and _is_log(path, session):
            raise UsageError(f"{path} is one of the logs being read: choose another file")
    for note in chart.notes if path or chosen != "text" else ():
        complain(note)
    _write(_drawn(chart, chosen, config.ascii, to_stdout=not path), path)
    return status


def _is_log(path: str, session: "Session") -> bool:
    files = (file for tailer in session.tailers for file in tailer.catalog.by_path.values() if file.format)
    return os.path.exists(path) and any(
        os.path.exists(file.info.path) and os.path.samefile(file.info.path, path) for file in files
    )


def _drawn(chart: "Chart", chosen: str, ascii_only: bool, to_stdout: bool) -> bytes:
    from agenteye.engine.glyphs import asciified
    from agenteye.engine.profile.flame.export import render
    from agenteye.engine.profile.flame.text import as_text

    if chosen != "text":
        return render(chart, chosen)
    on_terminal = to_stdout and sys.stdout.isatty()
    coloured = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = as_text(chart, columns() if to_stdout else PIPE_COLUMNS, coloured)
    return (asciified(text) if ascii_only else text).encode(sys.stdout.encoding if to_stdout else "utf-8", "replace")


def _write(data: bytes, path: str | None) -> None:
    if path is None:
        sys.stdout.buffer.write(data)
        return
    try:
        with open(path, "wb") as file:
            file.write(data)
    except OSError as error:
        raise AgenteyeError(f"{path}: {reason_of(error)}") from None
