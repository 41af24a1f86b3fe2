"""Where the clients keep their logs."""

from collections.abc import Mapping

from agenteye.engine.sources.source import Root

# All that `default_roots` reads of an environment.
VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "VAK_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)
_CODEX_PARTS = ("sessions", "archived_sessions", "session_index.jsonl", "thread-writer-locks")
_VAK_PARTS = ("sessions", "cost-log.jsonl", "agents/*/sessions", "agents/*/cost-log.jsonl")
_SELFWARE_PARTS = ("session_logs", "audit", "logs")
_MAC_DATA = "~/Library/Application Support"


def default_roots(environment: Mapping[str, str]) -> list[Root]:
    """The folders for a machine with this environment. `~` and globs are left for that machine to expand."""

    def setting(name: str, default: str) -> str:
        return (environment.get(name) or default).rstrip("/")

    data = setting("XDG_DATA_HOME", "~/.local/share")
    usual_claude = f"~/.claude,{setting('XDG_CONFIG_HOME', '~/.config')}/claude,~/.claude-*"
    claude = [home.strip() for home in setting("CLAUDE_CONFIG_DIR", usual_claude).split(",") if home.strip()]
    vak = [setting("VAK_HOME", "")] if environment.get("VAK_HOME") else [f"{data}/vak", f"{_MAC_DATA}/vak"]
    paths = [
        *(f"{home}/{part}" for home in claude for part in ("projects", "sessions")),
        *(f"{setting('CODEX_HOME', '~/.codex')}/{part}" for part in _CODEX_PARTS),
        f"{setting('GEMINI_CLI_HOME', '~')}/.gemini/tmp",
        *(f"{home}/{part}" for home in vak for part in _VAK_PARTS),
        *(f"{home}/selfware/{part}" for home in (data, _MAC_DATA) for part in _SELFWARE_PARTS),
        "~/.selfware/checkpoints",
    ]
    return [Root(path, optional=True) for path in paths]
