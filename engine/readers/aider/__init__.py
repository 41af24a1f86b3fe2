"""Aider. It has no folder of its own: each repository holds its chat history."""

from agenteye.engine.parsing.client import Client, Environment


def _folders(environment: Environment) -> list[str]:
    """A relative name means another file in each repository."""
    moved = environment.get("AIDER_CHAT_HISTORY_FILE")
    return [moved] if moved.startswith(("/", "~")) else []


CLIENT = Client(
    name="aider",
    title="Aider",
    local_times=True,
    formats=("aider",),
    chats=("aider",),
    reply_signs=(rb"(?m)^> (?:Applied edit to |.* received\.|.*Cost: \$)",),
    folders=_folders,
    variables=("AIDER_CHAT_HISTORY_FILE",),
    private_names=(r"\.aider\.(?:conf|model\.settings)\.ya?ml",),
    private_paths=(r"/\.aider/",),
    side_files=(r"/\.aider\.(?:input|llm)\.history$", r"/\.aider\.tags\.cache[^/]*/"),
    log_names=(r"aider[^/]*history[^/]*\.md",),
    resume=("aider", "--restore-chat-history"),
    programs=("aider",),
)
