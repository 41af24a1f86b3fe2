"""Finds the user's own words in a prompt that a client or another agent has wrapped."""

import re

from agenteye.engine.redact import without_styles

# Wrappers with an editor's open files can be long, but a request is not looked for beyond this.
_MAX_CHARS = 50_000
_MAX_TAGS = 20
_OPENING = re.compile(r"<([A-Za-z][\w:.-]*)(?:\s[^<>]{0,500})?/?>")
_REQUEST = re.compile(r"<(input|(?:user[_-])?(?:query|request|message|prompt)|task|objective)(?:\s[^<>]{0,500})?>")
_LEAD = re.compile(r"^(?:\s*(?:\[(?:Image|Pasted text)\b[^\]]{0,80}\]|#{1,6}\s|>\s|```\w*$))+")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WORD = re.compile(r"[^\W_]")


def request_in(prompt: str) -> str:
    """What follows the tagged blocks at the start; or, if nothing does, what the most telling of them holds."""
    text = prompt[:_MAX_CHARS].strip()
    for _ in range(_MAX_TAGS):
        if not (opening := _OPENING.match(text)):
            break
        inside, closed, rest = text[opening.end() :].partition(f"</{opening[1]}>")
        if rest.strip() and closed and not _REQUEST.match(text):
            text = rest.strip()
        elif part := _REQUEST.search(inside):
            text = inside[part.end() :].partition(f"</{part[1]}>")[0].strip()
        else:
            text = inside.strip()
    return text


def name_from(prompt: str) -> str | None:
    """The request's first line that says something."""
    for line in request_in(without_styles(prompt[:_MAX_CHARS])).split("\n", 50)[:50]:
        words = _LEAD.sub("", _CONTROLS.sub("", line)).strip()
        if _WORD.search(words):
            return words
    return prompt.strip().partition("\n")[0] or None
