"""GitHub Copilot CLI."""

from agenteye.engine.parsing.client import Client

CLIENT = Client(
    name="copilot",
    title="Copilot CLI",
    formats=("copilot", "copilot-workspace"),
    chats=("copilot",),
    folders=lambda environment: [f"{environment.get('COPILOT_HOME', '~/.copilot')}/session-state"],
    variables=("COPILOT_HOME",),
    home_marks=(r"session-state/[^/]+/events\.[^/]+",),
    home_name=r"\.copilot",
    side_folders=(
        *("command-history", "config.", "ide/", "installed-plugins/", "logs/", "lsp-config.", "mcp-", "open-sessions"),
        *("permissions-config.", "pkg/", "providers.", "session-store.", "skills/"),
    ),
    log_folders=("session-state/",),
    private_paths=(r"/\.copilot/(?:config\.|providers\.|mcp-|ide/)",),
    side_files=(r"/session-state/[0-9a-f-]{36}/(?!events\.|workspace\.yaml$)",),
    log_names=(r"/session-state/[^/]+/workspace\.yaml",),
    resume=("copilot", "--resume", "{id}"),
    programs=("copilot",),
)
