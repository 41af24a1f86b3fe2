"""A client's own words for the fixes that a diagnosis proposes: `TERMS` in its folder's `advice.py`."""

from msgspec import Struct


class Terms(Struct, frozen=True, kw_only=True):
    """What is left out is put in plain words."""

    # The commands that summarise the conversation, and that begin a new one.
    compact: str | None = None
    clear: str | None = None
    # The project's file of standing instructions.
    instructions: str | None = None

    # Each of these completes "To do so, ...".
    # Compacting by itself near `{tokens}` tokens of context.
    auto_compact: str | None = None
    # Keeping the cache for an hour.
    long_cache: str | None = None
    # Cutting every long output of a command.
    limit_output: str | None = None
    # Seeing what the first prompt consists of.
    show_context: str | None = None

    # What to tell the agent so that it waits in one call.
    wait: str = "Wait for a slow command in one call with a long timeout; do not check on it again and again."
    # The tokens of a first prompt that holds the client's own instructions and tools, and a page of the user's.
    lean_prompt: int = 20_000

    # Regular expressions. The start of a prompt that the client writes itself;
    own_prompts: str | None = None
    # and a call that only waits, as its name, a space and its summary, where the name alone does not say so.
    waits: str | None = None
