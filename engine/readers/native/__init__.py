"""Our own event files and recordings."""

from agenteye.engine.parsing.client import Client

CLIENT = Client(
    name=None,
    title="agenteye events",
    formats=("agenteye", "recording"),
    unordered=True,
    traced=True,
    opens_model_calls=("agenteye",),
)
