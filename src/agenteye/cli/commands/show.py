"""`agenteye show`."""

import argparse
import sys

from agenteye.cli.options import add_shared_options, add_sources, config_from, exit_status, open_session
from agenteye.cli.runs import add_task, columns, mention_unread, refuse_a_log, wants_colour, write_out

SUMMARY = "one conversation, with its edits and costs"
EXAMPLES = """\
  agenteye show 5e55                     by the start of its id
  agenteye show 'Fix the cart' --full    by its name, with every call opened
  agenteye show 5e55 -o cart.html        one page to share
"""
_ENDINGS = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html", ".json": "json"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_task(parser)
    add_sources(parser)
    formats = ("text", "markdown", "html", "json")
    parser.add_argument("--format", choices=formats, help="default: by the ending of -o, or else text")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: stdout")
    parser.add_argument("--full", action="store_true", help="in text, open the tool calls and the thinking")
    add_shared_options(parser)


def run(options: argparse.Namespace) -> int:
    from agenteye.engine.glyphs import asciified
    from agenteye.engine.views.conversation.as_text import as_text
    from agenteye.engine.views.conversation.reading import fetch_results, read_conversation
    from agenteye.engine.views.conversation.share import shared
    from agenteye.engine.views.lookup import task_named

    path = None if options.output == "-" else options.output
    implied = (name for ending, name in _ENDINGS.items() if (path or "").lower().endswith(ending))
    form = options.format or next(implied, "text")
    config = config_from(options)
    with open_session(options, config) as session:
        engine = session.read_once().engine
        mention_unread(engine)
        task = task_named(engine, options.task)
        refuse_a_log(path, session)
        conversation = read_conversation(engine, session.library, task)
        if form != "text" or options.full:
            fetch_results((message for _, message in conversation.walk()), session.payloads)
        status = exit_status(session)
    if form == "text":
        width = columns() if not path and sys.stdout.isatty() else None
        lines = as_text(conversation, config.zone, width, bool(width) and wants_colour(), options.full)
        encoding = "utf-8" if path else sys.stdout.encoding
        write_out(
            (f"{asciified(line) if config.ascii else line}\n".encode(encoding, "replace") for line in lines), path
        )
    else:
        write_out(shared(conversation, form, config.zone), path)
    return status
