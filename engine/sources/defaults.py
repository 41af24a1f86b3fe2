"""Where the clients keep their logs."""

from collections.abc import Mapping

from agenteye.engine.parsing.client import Environment
from agenteye.engine.readers import all_clients
from agenteye.engine.sources.source import Root

# All that `default_roots` reads of an environment.
VARIABLES = tuple(sorted({"XDG_CONFIG_HOME", "XDG_DATA_HOME"}.union(*(client.variables for client in all_clients()))))
INDEXES = [client.index for client in all_clients() if client.index]


def default_roots(variables: Mapping[str, str]) -> list[Root]:
    """The folders for a machine with this environment. `~` and globs are left for that machine to expand."""
    environment = Environment(variables)
    roots = [Root(path, optional=True) for client in all_clients() for path in client.folders(environment)]
    return roots + [Root(f"{index.folder(environment)}/{index.name}", optional=True) for index in INDEXES]
