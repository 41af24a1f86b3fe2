"""`agenteye scan`."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from agenteye.cli.options import add_shared_options, add_sources, complain, config_from, exit_status, open_session
from agenteye.cli.progress import ProgressBar
from agenteye.cli.runs import add_run_options, chosen_run, mention_unread
from agenteye.engine.errors import AgenteyeError, UsageError

if TYPE_CHECKING:
    from agenteye.engine.config import Config
    from agenteye.engine.diagnosis.advice import Advice
    from agenteye.engine.diagnosis.digest import Digest
    from agenteye.engine.diagnosis.predictions import Check
    from agenteye.engine.diagnosis.recurring import Ranking

SUMMARY = "why runs were slow or costly, what to change, and whether a change worked"
EXAMPLES = """\
  agenteye scan                                   the habits that cost most in the last 30 days
  agenteye scan ./sessions --width cost
  agenteye scan before/ --json > before.json
  agenteye scan after/ --against before.json      did the fixes work?
"""
VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_run_options(parser, "all runs")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--against", metavar="EARLIER.json", help="check the predictions of an earlier scan --json")
    add_shared_options(parser)


def run(options: argparse.Namespace) -> int:
    import msgspec

    from agenteye.engine.diagnosis.advice import Advice
    from agenteye.engine.diagnosis.kept import Digests
    from agenteye.engine.diagnosis.predictions import Check, read_earlier
    from agenteye.engine.diagnosis.recurring import Ranking
    from agenteye.engine.profile.runs import all_runs
    from agenteye.engine.redact import Redactor

    config, ranking, advice = config_from(options), Ranking(), Advice()
    period = _choose_period(options, config)
    check = Check(read_earlier(options.against, Redactor(config.redact))) if options.against else None
    with open_session(options, config) as session:
        engine, kept = session.read_once().engine, Digests(session, options.width)
        mention_unread(engine)
        status = exit_status(session)
        task = chosen_run(engine, options.run_id) if options.run_id else None
        if options.run_id and task is None:
            return status or UsageError.exit_status
        if task is None and next(all_runs(engine), None) is None:
            if check:
                raise AgenteyeError("no run was found to check the predictions on")
            complain(f"no run was found{f' {period.lower()}' if period else ''}; agenteye doctor shows what was read")

        def digests() -> Iterator["Digest"]:
            # A bar would be drawn into JSON that goes to the terminal.
            progress = ProgressBar("diagnosing runs") if not (options.json or task) else None
            count = sum(1 for _ in all_runs(engine)) if progress and sys.stderr.isatty() else 0
            for done, each in enumerate([task] if task else all_runs(engine), 1):
                digest = kept.of(each)
                if progress and count:
                    progress(done / count)
                ranking.add(digest)
                advice.add(digest)
                if check:
                    check.add(msgspec.json.decode(digest.json))
                yield digest

        if options.json:
            _print_json((msgspec.json.decode(digest.json) for digest in digests()), ranking, advice, check)
        else:
            from agenteye.cli.scan_text import print_scan

            print_scan(digests(), ranking, advice, check, config, period)
        return status


def _choose_period(options: argparse.Namespace, config: "Config") -> str | None:
    """With neither a source nor a run named, it sets where the review begins, and puts that in words."""
    from agenteye.engine.diagnosis.advice import DAYS
    from agenteye.engine.timestamps import iso, parse_bound

    if options.sources or options.run_id:
        return None
    if options.since:
        return "In the time given"
    if options.until:
        options.since = iso(max(parse_bound(options.until, config.zone, end=True) - DAYS * 86_400, 0))
        return f"In those {DAYS} days"
    options.since = f"{DAYS}d"
    return f"In the last {DAYS} days"


def _print_json(runs: Iterator[dict[str, Any]], ranking: "Ranking", advice: "Advice", check: "Check | None") -> None:
    """Every list is an iterator: runs are written as they are diagnosed, and the rest follows from them."""
    from agenteye.engine.views.report import write_json

    def later(rows: Callable[[], Iterable[object]]) -> Iterator[object]:
        yield from rows()

    scan: dict[str, Any] = {"version": VERSION, "runs": runs}
    scan |= {"recurring": later(ranking.costliest_first), "advice": later(advice.rows)}
    if check:
        scan["predictions"] = check.predictions()
        scan["comparisons"] = ({"before": old.figures(), "after": new.figures()} for old, new in check.pairs())
    write_json(scan, sys.stdout.buffer)
