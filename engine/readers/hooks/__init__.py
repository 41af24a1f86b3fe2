"""The spool through which our own hooks reach the history."""

from agenteye.engine.parsing.client import Client, Environment

# The source of the notes that tell of an intervention.
GUARD = "agenteye guard"
REFUSED_PROMPT = "refused a prompt"


def spool_folder(environment: Environment) -> str:
    return f"{environment.data_home}/agenteye/hooks"


CLIENT = Client(
    name=None,
    title="agenteye's hooks",
    formats=("agenteye-hooks",),
    folders=lambda environment: [spool_folder(environment)],
)
