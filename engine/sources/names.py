"""What a file's path says about it, before it is opened."""

import re
from typing import Literal

# How a file in no known format is taken: as a log, as one if its lines look like one, or as a side file.
Trust = Literal["log", "maybe", "side"]

# Never entered below a source: they are large and hold no agent's log.
UNWALKED_FOLDERS = frozenset({
    ".git", ".hg", ".venv", "__pycache__", "file-history", "node_modules", "shell-snapshots",
    "shell_snapshots", "site-packages", "tool-outputs", "tool-results",
})  # fmt: skip

CREDENTIALS = "credentials or settings; never opened"
ENCRYPTED = "encrypted: this vak version seals its ledgers, and only vak can read them"
_PRIVATE = re.compile(
    r"\.?(?:credentials|auth|settings(?:\.local)?|secrets?|claude|mcp|google_accounts|oauth_creds"
    r"|[\w-]*(?:oauth|credentials)[\w-]*|tokens?|trustedfolders|managed-settings)\.json(?:\..*)?"
    r"|.*\.(?:key|pem|p12|pfx|env)|\.env\..*|key|credentials|\.netrc|id_(?:rsa|dsa|ecdsa|ed25519).*"
    r"|.*hmac.key.*|\.git-credentials|\.npmrc|\.pypirc|[\w-]*api[_-]?key(?:\.txt)?"
)
_NOT_LOGS = frozenset({
    "7z", "avif", "bin", "bmp", "bz2", "c", "class", "conf", "cpp", "css", "csv", "db", "db-shm", "db-wal", "dll",
    "doc", "docx", "dylib", "exe", "gif", "go", "h", "html", "ico", "ini", "jar", "java", "jpeg", "jpg", "js",
    "lock", "md", "mov", "mp3", "mp4", "o", "pb", "pdf", "pid", "png", "py", "pyc", "rb", "rs", "sh", "so", "sock",
    "sqlite", "sqlite-shm", "sqlite-wal", "sqlite3", "svg", "swp", "tar", "tgz", "toml", "ts", "tsx", "wasm", "wav",
    "webp", "whl", "woff", "woff2", "xlsx", "xml", "xz", "yaml", "yml", "zip",
})  # fmt: skip
# A sealed ledger is a folder of segments, with a file that names their key.
_SEALED_LEDGER = re.compile(
    r"(?:sessions|vak[^/]*)/(?:[^/]+/){1,4}(?:KEY|seg-\d{8}\.(?:log|seal(?:ed|ing))|seals\.log)$"
)
# Known by their own path, even in a folder that holds no session yet.
_SIDE_FILE = re.compile(
    r"(?i)/\.gemini/tmp/[^/]+/(?:logs\.json|checkpoint-[^/]*\.json|shell_history)$|/\.project_root$|/\.selfware/turns/"
)
_SUPERSEDED_COPY = re.compile(r"\.json\.(?:bak|tmp)(?:\.|$)")
_ROTATED = re.compile(r"(.*\.[a-z]+|.*log)(?:\.(\d{1,4})|\.old)(?:\.gz|\.zst)?", re.IGNORECASE)
_LOG_NAME = re.compile(r"\.(?:log|out|err|jsonl|ndjson)(?:$|[.-])|^(?:std(?:out|err)|syslog|messages)\b")
_CLIENT_HOME = re.compile(
    r"(.*)/(?:projects/(?:-[^/]*/[^/]+|[^/]+/[0-9a-f-]{36})(?i:\.jsonl)(?:\.gz|\.zst)?"
    r"|(?:archived_)?sessions/(?:\d+/)*rollout-[^/]*|tmp/[^/]+/chats/.*)$|(.*/\.(?:claude(?:-[\w-]+)?|codex|gemini))/"
)
_HOME_SIDE_FOLDERS = (
    "backups/", "cache/", "debug/", "extensions/", "ide/", "log/", "paste-cache/", "plugins/", "session-env/",
    "skills/", "statsig/", "telemetry/", "todos/", "vendor_imports/", "tmp/bin/", "teams/", ".tmp/",
)  # fmt: skip
_HOME_LOG_FOLDERS = ("projects/", "sessions/", "archived_sessions/", "tmp/")


def is_private(path: str) -> bool:
    return _PRIVATE.fullmatch(path.rpartition("/")[2].lower()) is not None


def client_home(path: str) -> str | None:
    """The client's own folder, if the path shows that it lies in one."""
    match = _CLIENT_HOME.match(path)
    return match and (match[1] or match[2])


def _within_home(path: str, homes: set[str]) -> str | None:
    return next((path[len(home) + 1 :] for home in homes if path.startswith(home + "/")), None)


def _is_side_file(path: str, homes: set[str]) -> bool:
    inner = _within_home(path, homes)
    return _SIDE_FILE.search(path) is not None or (inner or "").startswith(_HOME_SIDE_FOLDERS)


def why_unopened(path: str, homes: set[str]) -> str | None:
    """Why a file that was found in a folder is not even opened."""
    name = path.rpartition("/")[2].lower()
    if _SEALED_LEDGER.search(path):
        return ENCRYPTED
    if is_private(name):
        return CREDENTIALS
    if name.rpartition(".")[2] in _NOT_LOGS and "." in name:
        return "not a log, by its name"
    if _SUPERSEDED_COPY.search(name):
        return "a backup or temporary copy"
    if _is_side_file(path, homes):
        return "a client's side file"
    return None


def trust_in(path: str, homes: set[str]) -> Trust:
    name, inner = path.rpartition("/")[2].lower(), _within_home(path, homes)
    if inner is not None and (inner.startswith(_HOME_LOG_FOLDERS) or name.startswith("history.")):
        return "side"
    return "log" if _LOG_NAME.search(name) else "maybe"


def rotation_of(path: str) -> tuple[str, int]:
    """The log that a file is a part of, and the part's age: `app.log.2.gz` is (`app.log`, 3)."""
    rotated = _ROTATED.fullmatch(path) if not path.endswith(".jsonl") else None
    return (rotated[1], int(rotated[2] or 0) + 1) if rotated else (path, 0)
