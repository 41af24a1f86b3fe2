"""Cline."""

from agenteye.engine.parsing.client import Client, Environment


def _folders(environment: Environment) -> list[str]:
    data = environment.get("CLINE_DATA_DIR", f"{environment.get('CLINE_DIR', '~/.cline')}/data")
    return [environment.get("CLINE_SESSION_DATA_DIR", f"{data}/sessions")]


CLIENT = Client(
    name="cline",
    title="Cline",
    formats=("cline", "cline-session", "cline-compaction"),
    chats=("cline",),
    folders=_folders,
    variables=("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
    home_marks=(r"sessions/[^/]+/[^/]+\.messages\.(?i:json)[^/]*",),
    side_folders=("cache/", "db/", "globalState.", "locks/", "logs/", "settings/", "teams/", "workspaces/"),
    log_folders=("sessions/",),
    private_names=(r"cline_mcp_settings\.json.*",),
    private_paths=(r"/\.cline/(?:data/)?(?:settings/|locks/|globalState\.)", r"/settings/providers\.json"),
    side_files=(r"/\.cline/(?!data/sessions/)",),
    resume=("cline", "--id", "{id}"),
    programs=("cline", ".cline"),
)
