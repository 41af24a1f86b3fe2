"""What a person said or was told, out of the message lists that traced programs log."""

from typing import Any

from agenteye.engine.parsing.previews import text_of, unwrapped

_SPEAKERS = {"user": ("user", "human"), "assistant": ("assistant", "ai", "model")}
_WRAPPERS = ("messages", "inputs", "outputs", "input", "output", "choices", "message", "kwargs", "data")
_MAX_DEPTH = 6


def prose_of(value: Any, speaker: str) -> str:
    """Of a message list, the last message if it is the speaker's: the rest only repeats what came before."""
    inner = unwrapped(value)
    for _ in range(_MAX_DEPTH):
        if isinstance(inner, list) and inner and isinstance(inner[-1], dict) and "text" not in inner[-1]:
            inner = inner[-1]
        elif not isinstance(inner, dict):
            break
        elif role := inner.get("role") or (inner.get("type") if "content" in inner else None):
            return _content(inner) if role in _SPEAKERS[speaker] else ""
        elif "call_id" in inner:
            return ""  # a tool's call or its result, which have spans of their own
        elif wrapper := next((name for name in _WRAPPERS if isinstance(inner.get(name), list | dict)), None):
            inner = inner[wrapper]
        else:
            break
    return text_of(value)


def _content(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("parts") or ""
    if not isinstance(content, list):
        return text_of(content)
    texts = (
        part.get("text") or (part.get("content") if part.get("type") == "text" else None)
        if isinstance(part, dict)
        else part
        for part in content
    )
    return "\n".join(text for text in texts if isinstance(text, str))
