"""vak."""

from collections.abc import Iterator

from agenteye.engine.parsing.client import MAC_DATA, Client, Environment

ENCRYPTED = "encrypted: this vak version seals its ledgers, and only vak can read them"
# A sealed ledger is a folder of segments, with a file that names their key.
_SEALED_LEDGER = r"(?:sessions|vak[^/]*)/(?:[^/]+/){1,4}(?:KEY|seg-\d{8}\.(?:log|seal(?:ed|ing))|seals\.log)$"
_PARTS = ("sessions", "cost-log.jsonl", "agents/*/sessions", "agents/*/cost-log.jsonl")


def _folders(environment: Environment) -> Iterator[str]:
    moved = environment.get("VAK_HOME")
    homes = [moved] if moved else [f"{environment.data_home}/vak", f"{MAC_DATA}/vak"]
    return (f"{home}/{part}" for home in homes for part in _PARTS)


CLIENT = Client(
    name="vak",
    title="vak",
    formats=("vak", "vak-costs"),
    chats=("vak",),
    folders=_folders,
    variables=("VAK_HOME",),
    unopened=((_SEALED_LEDGER, ENCRYPTED),),
)
