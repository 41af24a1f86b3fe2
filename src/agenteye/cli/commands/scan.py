"""`agenteye scan`."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agenteye.cli.options import add_shared_options, add_sources, complain, config_from, exit_status, open_session
from agenteye.cli.runs import add_run_options, chosen_run, mention_unread
from agenteye.engine.errors import AgenteyeError, UsageError

if TYPE_CHECKING:
    from agenteye.engine.diagnosis.diagnose import Diagnosis
    from agenteye.engine.diagnosis.predictions import Check
    from agenteye.engine.diagnosis.recurring import Ranking

SUMMARY = "why runs were slow or costly, what to change, and whether a change worked"
EXAMPLES = """\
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
    from agenteye.engine.diagnosis.as_json import diagnosis_json
    from agenteye.engine.diagnosis.diagnose import diagnose
    from agenteye.engine.diagnosis.predictions import Check, read_earlier
    from agenteye.engine.diagnosis.recurring import Ranking
    from agenteye.engine.profile.runs import all_runs
    from agenteye.engine.profile.tree import load_run
    from agenteye.engine.redact import Redactor

    config, ranking = config_from(options), Ranking()
    check = Check(read_earlier(options.against, Redactor(config.redact))) if options.against else None
    with open_session(options, config) as session:
        engine, payloads = session.read_once().engine, session.payloads
        mention_unread(engine)
        status = exit_status(session)
        task = chosen_run(engine, options.run_id) if options.run_id else None
        if options.run_id and task is None:
            return status or UsageError.exit_status
        if task is None and next(all_runs(engine), None) is None:
            if check:
                raise AgenteyeError("no run was found to check the predictions on")
            complain("no run was found; agenteye doctor shows what was read")

        def diagnoses() -> Iterator["Diagnosis"]:
            for each in [task] if task else all_runs(engine):
                diagnosis = diagnose(load_run(engine, each), payloads, engine.prices, options.width)
                ranking.add(diagnosis)
                if check:
                    check.add(diagnosis_json(diagnosis))
                yield diagnosis

        if options.json:
            _print_json(map(diagnosis_json, diagnoses()), ranking, check)
        else:
            from agenteye.cli.scan_text import print_scan

            print_scan(diagnoses(), ranking, check, config.ascii)
        return status


def _print_json(runs: Iterator[dict[str, Any]], ranking: "Ranking", check: "Check | None") -> None:
    """Every list is an iterator: runs are written as they are diagnosed, and the rest follows from them."""
    from agenteye.engine.views.report import write_json

    def recurring() -> Iterator[object]:
        yield from ranking.costliest_first()

    scan: dict[str, Any] = {"version": VERSION, "runs": runs, "recurring": recurring()}
    if check:
        scan["predictions"] = check.predictions()
        scan["comparisons"] = ({"before": old.figures(), "after": new.figures()} for old, new in check.pairs())
    write_json(scan, sys.stdout.buffer)
