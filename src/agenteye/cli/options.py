"""The options that commands share, and the session that they describe."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from agenteye.cli.progress import ProgressBar
from agenteye.engine.errors import AgenteyeError, UsageError

if TYPE_CHECKING:
    from agenteye.engine.config import Config
    from agenteye.engine.model import Depth
    from agenteye.engine.session import Session
    from agenteye.engine.sources.source import Source

SOURCE_HELP = "a folder, file, glob, - for stdin, [user@]host:path, ssh://[user@]host[:port]/path, @local or @group"


def complain(message: str) -> None:
    """One safe line on stderr."""
    from agenteye.engine.redact import Redactor

    print(f"agenteye: {Redactor().line(message, 2000)}", file=sys.stderr, flush=True)


def number_between(lowest: float, highest: float, what: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = float(text.strip("$%"))
        except ValueError:
            number = lowest - 1
        if not lowest <= number <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}")
        return number

    return parse


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=f"{SOURCE_HELP}; default: the clients' folders")


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("shared options")
    group.add_argument("--config", metavar="FILE", help="default: $XDG_CONFIG_HOME/agenteye/config.toml")
    dollars = number_between(0, 1e9, "an amount of dollars")
    group.add_argument("--budget", metavar="USD", type=dollars, help="warn at 80%% of this, alert when over")
    group.add_argument("--since", metavar="T", help="count from a day, a time, today, or a while ago such as 6h")
    group.add_argument("--until", metavar="T", help="count up to and including a day or a time")
    group.add_argument("--timezone", metavar="ZONE", help="whose days to use, such as Europe/Oslo; default: yours")
    group.add_argument("--ssh-command", metavar="COMMAND", help="instead of ssh, such as 'ssh -F my_config'")
    group.add_argument("--no-cache", action="store_true", help="neither read nor write the history")
    group.add_argument("--kept", action="store_true", help="also count the deleted logs once read under a named path")
    group.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")


def config_from(options: argparse.Namespace) -> "Config":
    """The config file, overridden by the command line."""
    from agenteye.engine.config import load_config

    config = load_config(options.config)
    if options.budget is not None:
        config.budget.total = options.budget
    config.timezone = options.timezone or config.timezone
    config.ssh_command = options.ssh_command or config.ssh_command
    config.cache.enabled &= not options.no_cache
    config.ascii |= options.ascii or "utf" not in (sys.stdout.encoding or "").lower()
    _ = config.zone
    return config


@contextlib.contextmanager
def open_session(
    options: argparse.Namespace,
    config: "Config",
    depth: "Depth" = "spans",
    sources: "Sequence[Source] | None" = None,
    ignored: frozenset[str] = frozenset(),
) -> "Iterator[Session]":
    """A session on `sources`, or else on `options.sources`.

    A local source that cannot be opened is an error. A host that cannot is noted in the
    session's `failures`, unless no other source is left.
    """
    from agenteye.engine.ledger.ledger import ALWAYS, Window
    from agenteye.engine.session import Session
    from agenteye.engine.sources.resolve import resolve_sources
    from agenteye.engine.timestamps import parse_bound

    since = parse_bound(options.since, config.zone, end=False) if options.since else ALWAYS.since
    until = parse_bound(options.until, config.zone, end=True) if options.until else ALWAYS.until
    if since > until:
        raise UsageError("--since is later than --until")
    chosen = resolve_sources(options.sources, config) if sources is None else list(sources)
    session = Session(chosen, config, depth, Window(since, until), ignored, kept=options.kept)
    session.on_progress = ProgressBar("reading logs")
    try:
        with session:
            _tell_notices(session)
            session.open()
            yield session
    finally:
        session.on_progress(1)
        _tell_notices(session)


def _tell_notices(session: "Session") -> None:
    while session.notices:
        complain(session.notices.pop(0))


def exit_status(session: "Session") -> int:
    """Names the sources that failed, if any did."""
    for failure in session.failures:
        complain(failure)
    return AgenteyeError.exit_status if session.failures else 0
