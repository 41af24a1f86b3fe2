"""Qwen Code."""

from agenteye.engine.parsing.client import Client, Environment


def _folders(environment: Environment) -> list[str]:
    home = environment.get("QWEN_RUNTIME_DIR") or environment.get("QWEN_HOME", "~/.qwen")
    return [f"{home}/projects", f"{home}/usage_record.jsonl"]


CLIENT = Client(
    name="qwen",
    title="Qwen Code",
    formats=("qwen", "qwen-agent-note", "qwen-process", "qwen-exits"),
    chats=("qwen",),
    folders=_folders,
    variables=("QWEN_RUNTIME_DIR", "QWEN_HOME"),
    home_marks=(r"projects/[^/]+/chats/(?:archive/)?[0-9a-f-]{36}\.[^/]+",),
    home_name=r"\.qwen",
    side_folders=("channels/", "debug/", "extensions/", "ide/", "sessions/", "skills/", "tmp/", "todos/", "usage/"),
    log_folders=("projects/",),
    private_paths=(r"/\.qwen/(?:ide|channels)/",),
    resume=("qwen", "--resume", "{id}"),
    programs=("qwen", "qwen-code"),
)
