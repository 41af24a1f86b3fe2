"""Where the clients keep their logs."""

import os
from collections.abc import Mapping

from agenteye.engine.parsing.client import Environment
from agenteye.engine.readers import all_clients
from agenteye.engine.readers.hooks import spool_folder
from agenteye.engine.sources.source import Root

# All that `default_roots` reads of an environment.
VARIABLES = tuple(sorted({"XDG_CONFIG_HOME", "XDG_DATA_HOME"}.union(*(client.variables for client in all_clients()))))
INDEXES = [client.index for client in all_clients() if client.index]


def default_roots(variables: Mapping[str, str]) -> list[Root]:
    """The folders for a machine with this environment. `~` and globs are left for that machine to expand."""
    environment = Environment(variables)
    roots = [Root(path, optional=True) for client in all_clients() for path in client.folders(environment)]
    return roots + [Root(f"{index.folder(environment)}/{index.name}", optional=True) for index in INDEXES]


def hooks_beside(roots: list[Root], variables: Mapping[str, str]) -> list[Root]:
    """What our hooks have recorded belongs with the clients' own folders, also where those are named."""
    spool = Root(spool_folder(Environment(variables)), optional=True)
    if spool in roots or not os.path.isdir(os.path.expanduser(spool.path)):
        return []
    named, usual = (
        [os.path.join(os.path.realpath(os.path.expanduser(root.path)), "") for root in some]
        for some in (roots, default_roots(variables))
    )
    return [spool] if any(path.startswith(own) or own.startswith(path) for path in named for own in usual) else []
