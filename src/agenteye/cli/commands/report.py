"""`agenteye report`."""

import argparse
import gc
import sys

from agenteye.cli.options import (
    add_shared_options,
    add_sources,
    complain,
    config_from,
    exit_status,
    open_session,
)

SUMMARY = "read once; print the ledger, tasks, alerts and patterns"
EXAMPLES = """\
  agenteye report ./sessions
  agenteye report --by day --since 7d
  agenteye report ./sessions --json --budget 5    exits 3 if over five dollars
"""
OVER_BUDGET = 3
_GROUPINGS = ("day", "week", "month", "model", "client", "project", "branch", "host", "tool", "task")
_SPOOL_BYTES = 32 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--by", choices=_GROUPINGS, help="the ledger alone, in rows")
    add_shared_options(parser)


def run(options: argparse.Namespace) -> int:
    import tempfile

    from agenteye.engine.units import dollars
    from agenteye.engine.views.report import build_report, write_json

    gc.set_threshold(50_000)  # reading makes millions of short-lived objects and next to no cycles
    config = config_from(options)
    with open_session(options, config, "ledger" if options.by else "spans") as session:
        if not options.by:
            _ = session.watchdog
        report = build_report(session.read_once(), options.by)
        if options.json:
            # All or nothing, since the history may turn out to be damaged half-way.
            with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
                write_json(report, spool)
                spool.seek(0)
                sys.stdout.buffer.writelines(spool)
        else:
            from agenteye.cli.tables import print_report

            print_report(report, options.by, config)
        sys.stdout.flush()
        for file, count in list(report["audit"]["unread_by_file"].items())[:3] if options.json else ():
            complain(f"{file}: {count} unread; agenteye doctor shows why")
        for advice in {
            line.reason for _, line in session.engine.accounts.latest_unread() if "upgrade agenteye" in line.reason
        }:
            complain(advice)
        spent, budget = report["totals"]["cost_usd"], config.budget.total
        if budget is not None and spent is not None and spent > budget:
            complain(f"over budget: {dollars(spent)} of {dollars(budget)}")
            return exit_status(session) or OVER_BUDGET
        return exit_status(session)
