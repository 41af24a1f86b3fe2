"""Tells what a user row's text is: the user's request, a command, or the client's own remark."""

import re

_LOCAL_TEXT = ("<command-", "<local-command-", "<bash-", "Caveat:", "Unknown skill: ")
_INJECTED = re.compile(r"\s*<(ide_\w+|system-reminder)>")
_NOTIFICATION = re.compile(r"<task-id>([\w-]+)</task-id>.*?<status>(\w+)", re.DOTALL)


def without_context(text: str) -> str:
    """Less the blocks that the client or an editor puts before the user's words."""
    at = 0
    while block := _INJECTED.match(text, at):
        closing = f"</{block[1]}>"
        end = text.find(closing, block.end())
        at = len(text) if end < 0 else end + len(closing)
    if not at:
        return text
    # An editor's selection can be a whole prompt; a reminder cannot.
    return text[at:].strip() or (text if text.startswith("<ide_") else "<local-command-reminder>")


def is_local(text: str) -> bool:
    """No model call follows it."""
    return text.startswith(_LOCAL_TEXT) and "<command-message>" not in text[:20]


def ended_task(text: str) -> tuple[str, str] | None:
    """The id of the background task whose end a notification tells of, and its status."""
    notice = _NOTIFICATION.search(text[:2000]) if text.startswith("<task-notification>") else None
    return (notice[1], notice[2]) if notice else None


def as_typed(text: str) -> str:
    if command := re.search("<command-name>(.*?)</", text[:300]):
        arguments = re.search("<command-args>(.*?)</", text[:2000], re.DOTALL)
        return f"{command[1]} {arguments[1] if arguments else ''}".strip()
    return text
