"""Turns the command line's SOURCE arguments into sources."""

import os
import stat

from agenteye.engine.config import Config
from agenteye.engine.errors import UsageError
from agenteye.engine.sources.defaults import default_roots
from agenteye.engine.sources.local import LocalSource
from agenteye.engine.sources.source import Root, Source


def resolve_sources(arguments: list[str], config: Config) -> list[Source]:
    """Sources that are not yet open. All local paths share one, so a file reached twice is read once."""
    if not arguments:
        return [LocalSource(default_roots(os.environ))]
    roots: list[Root] = []
    sources: list[Source] = []
    for argument in dict.fromkeys(_without_groups(arguments, config)):
        if argument == "-" or _is_pipe(argument):
            from agenteye.engine.sources.spool import PipeSource

            # A copy of the descriptor, because the screen puts the terminal back on the original.
            sources.append(PipeSource("stdin", os.dup(0)) if argument == "-" else PipeSource(argument, argument))
        else:
            roots.append(Root(argument))
    return [LocalSource(roots), *sources] if roots else sources


def _without_groups(arguments: list[str], config: Config, within: tuple[str, ...] = ()) -> list[str]:
    """A group from the config is written `@name`, or bare if no path has that name."""
    expanded: list[str] = []
    for argument in arguments:
        name = argument.removeprefix("@")
        if not argument:
            raise UsageError("a source cannot be empty")
        if os.path.lexists(argument) or (name not in config.groups and name == argument):
            expanded.append(argument)
        elif name not in config.groups or name in within:
            raise UsageError(f"the group {name!r} {'contains itself' if name in within else 'is not in the config'}")
        else:
            expanded += _without_groups(config.groups[name], config, (*within, name))
    return expanded


def _is_pipe(path: str) -> bool:
    try:
        return stat.S_ISFIFO(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False
