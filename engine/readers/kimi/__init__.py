"""Kimi Code."""

from agenteye.engine.parsing.client import Client

CLIENT = Client(
    name="kimi",
    title="Kimi Code",
    formats=("kimi", "kimi-state"),
    chats=("kimi",),
    folders=lambda environment: [f"{environment.get('KIMI_CODE_HOME', '~/.kimi-code')}/sessions"],
    variables=("KIMI_CODE_HOME",),
    home_marks=(r"sessions/wd_[^/]+/[^/]+/agents/[^/]+/wire\.[^/]+",),
    home_name=r"\.kimi-code",
    side_folders=(
        *("bin/", "blobs/", "cache/", "config.", "credentials/", "logs/", "plugins/", "server", "session_index."),
        *("skills/", "store/", "telemetry/", "user-history/"),
    ),
    log_folders=("sessions/",),
    private_paths=(r"/\.kimi(?:-code)?/(?:credentials/|config\.|server\.token)",),
    side_files=(r"/sessions/wd_[^/]+/[^/]+/(?!state\.json[^/]*$|agents/[^/]+/wire\.jsonl(?:\.gz|\.zst)?$)",),
    resume=("kimi", "--session", "{id}"),
    programs=("kimi", "kimi-code"),
)
