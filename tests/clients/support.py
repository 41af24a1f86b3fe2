"""What the tests of these clients share."""

from agenteye.engine.ingest.parser import LogParser
from agenteye.engine.parsing.framing import Framer
from agenteye.engine.parsing.passages import TextCollector
from agenteye.engine.redact import Redactor
from tests.support import T0


def millis(seconds):
    return round((T0 + seconds) * 1000)


def passages(path, *roles):
    """The conversation's text in one file, as (role, text) or, for edits, (role, path, hunks)."""
    out, framer = TextCollector(Redactor()), Framer()
    parser = LogParser(str(path), path.name, "log", out)
    parser.feed(1, framer.feed(path.read_bytes()) + framer.settle(final=True))
    parser.flush()
    found = [each for each in out.take(1).passages if each.role in roles]
    return [(each.role, each.path, each.text) if each.path else (each.role, each.text) for each in found]


def calls_by_task(report):
    return {task["id"]: task["totals"]["model_calls"] for task in report["tasks"]}
