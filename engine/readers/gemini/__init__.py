"""Gemini CLI."""

from agenteye.engine.parsing.client import Client, Environment


def _folders(environment: Environment) -> list[str]:
    """The second is where it may write inside its macOS sandbox."""
    home = environment.get("GEMINI_CLI_HOME", "~")
    return [f"{home}/.gemini/tmp", f"{home}/.cache/.gemini/tmp"]


CLIENT = Client(
    name="gemini",
    title="Gemini CLI",
    formats=("gemini", "gemini-document", "gemini-stream", "gemini-project"),
    chats=("gemini", "gemini-document"),
    reply_signs=(rb'"type": ?"gemini"',),
    folders=_folders,
    variables=("GEMINI_CLI_HOME",),
    home_marks=(r"tmp/[^/]+/chats/.*",),
    home_name=r"\.gemini",
    side_folders=("extensions/", "ide/", "skills/", "tmp/bin/"),
    log_folders=("tmp/",),
    unwalked=("tool-outputs",),
    private_names=(r"\.?(?:google_accounts|trustedfolders)\.json(?:\..*)?",),
    side_files=(r"/\.gemini/tmp/[^/]+/(?:logs\.json|checkpoint-[^/]*\.json|shell_history)$",),
    worktrees=".gemini/worktrees",
    programs=("gemini", "gemini-cli"),
    stop_key="Escape",
    logs_calls_late=("gemini-document",),
    resume=("gemini", "--resume", "{id}"),
)
