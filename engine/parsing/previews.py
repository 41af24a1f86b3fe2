"""Boils arguments, results and log lines down to a line, a template or a fingerprint."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from agenteye.engine.model import key_of, key_of_bytes
from agenteye.engine.parsing.repair import loads

_MAIN_ARGUMENTS = (
    *("command", "cmd", "file_path", "filePath", "path", "notebook_path", "absolute_path", "pattern", "query", "url"),
    *("question", "description", "task_name", "prompt", "message", "plan"),
)
# Arguments that ask for several things at once, each with how many of them are shown; and those that hold a patch.
_LISTS = {"questions": 1, "commands": 6, "files": 6, "queries": 6}
_PATCHES = ("input", "patchText")
# A model rewords these freely while repeating the very same call.
_COMMENTARY = frozenset({"description", "justification", "explanation", "reason"})
_WRITING_TOOL = re.compile(r"(?i)(?<!todo)(?:edit|write|replace|patch|create_file|delete_file)")
_PATCHED_FILE = re.compile(r"\*\*\* (?:Update|Add|Delete) File: ([^\n\\\"]+)")

_UUID = r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?|\b\d\d?:\d\d:\d\d[\d.,]*"
_HEX_ID = r"\b0x[0-9a-fA-F]+\b|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}\b"
_OPAQUE_ID = r"\b[a-z]{2,8}[_-](?=[A-Za-z]*\d)[A-Za-z0-9]{6,}\b"
_VARIABLE = re.compile(
    rf"(?P<id>{_UUID}|{_HEX_ID}|{_OPAQUE_ID})|(?P<time>{_TIME})|(?P<url>\bhttps?://[^\s\"')]+)"
    r"|(?P<addr>\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?)|(?P<path>(?<![\w<.@-])[\w.@~-]*(?:/[\w.@-]+)+/?)"
    r"|(?P<text>(?<!\w)'[^']*'(?!\w)|\"[^\"]*\")|(?P<n>(?<!\[E)(?<!\d)\d+(?:\.\d+)*)"
)
_NOISE = re.compile(
    rf"(?i:\b(?:p?g?id|ppid|process|thread|port|seed|attempt|retry|\w+_id|(?:request|trace|session|job)id)"
    rf"\W{{1,4}}[\w-]*\d[\w-]*|chunk.id\W+\w+)|{_UUID}|{_TIME}"
    rf"|{_HEX_ID}|{_OPAQUE_ID}|/tmp/\S+|\d+(?:\.\d+)?(?:e-?\d+)?\s?(?:[nµum]?s|secs?|seconds?|minutes?)\b"
    r"|(?i:(?:time|duration|elapsed|took|latency)\w*\W{1,4}[\d.e-]+)|\[\d{3,7}\]|(?<=[\w\]]):\d{5}\b|\b\d{10,}\b"
)
_END_CHARS = 20_000
_MAX_NESTING = 6
_SAMPLE_CHARS, _SAMPLE_LINES, _STEADY_CHARS = 1000, 15, 400
_DIGITS = b"0123456789abcdef."
_in_order = msgspec.json.Encoder(order="sorted").encode


def decoded(value: Any) -> Any:
    return (loads(value) if len(value) else None) if isinstance(value, msgspec.Raw) else value


def unwrapped(value: Any) -> Any:
    """Arguments as a structure, also where the log holds them as JSON in a string."""
    value = decoded(value)
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def is_text_parts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(part, dict) and "text" in part for part in value)


def text_of(value: Any) -> str:
    """The prose in a value: a string, a list of text parts, or failing those its JSON."""
    if isinstance(value, str):
        return value
    if is_text_parts(value):
        return "\n".join(str(part["text"]) for part in value)
    return "" if value is None else msgspec.json.encode(value).decode()


def summary_of(arguments: Any, redacted: Callable[[object], object]) -> str:
    """The argument that tells most about a call. `redacted` masks values that only their name gives away."""
    if isinstance(arguments, dict):
        for name in _MAIN_ARGUMENTS:
            main = arguments.get(name)
            if main and isinstance(main, str):
                return main
            if main and isinstance(main, list):
                return str(main[-1]) if main[1:2] in (["-c"], ["-lc"]) else _command_line(redacted(main[:200]))
        for name, shown in _LISTS.items():
            if (items := arguments.get(name)) and isinstance(items, list):
                return "; ".join(summary_of(item, redacted) for item in items[:shown])
        for name in _PATCHES:
            if isinstance(patch := arguments.get(name), str) and (files := patched_files(patch)):
                return ", ".join(files)
        first = redacted(dict(list(arguments.items())[:6]))
        assert isinstance(first, dict)
        return " ".join(f"{name}={text_of(value)}" for name, value in first.items())
    if isinstance(arguments, str):
        return ", ".join(patched_files(arguments)) or arguments.strip()
    return text_of(redacted(arguments[:6] if isinstance(arguments, list) else arguments))


def _command_line(arguments: Any) -> str:
    return " ".join(map(str, arguments))


def call_key(tool: str, arguments: Any) -> int:
    """What makes two calls the same call."""
    if not isinstance(arguments, dict):
        return key_of(tool + text_of(arguments))
    if not _COMMENTARY.isdisjoint(arguments):
        arguments = {name: value for name, value in arguments.items() if name not in _COMMENTARY} or arguments
    return key_of_bytes(tool.encode("utf-8", "replace") + _in_order(arguments))


def patched_files(text: str) -> tuple[str, ...]:
    return tuple(_PATCHED_FILE.findall(text)[:50]) if "*** " in text else ()


@lru_cache(256)
def _writes(tool: str) -> bool:
    return _WRITING_TOOL.search(tool) is not None


def written_files(tool: str, arguments: Any) -> tuple[str, ...]:
    if isinstance(arguments, str):
        return patched_files(arguments)
    if isinstance(arguments, dict) and _writes(tool[:200]):
        for name in ("file_path", "filePath", "path", "notebook_path", "absolute_path", "file", "filename"):
            if isinstance(path := arguments.get(name), str):
                return (path,)
        return patched_files(text_of(arguments.get("input") or arguments.get("patch")))
    return ()


def both_ends(text: str) -> str:
    """As much of a long output as `error_line` looks at. It is cut between lines, which splits no token."""
    if len(text) <= 2 * _END_CHARS or "PRIVATE KEY" in text[:_END_CHARS] + text[-_END_CHARS:]:
        return text[: 100 * _END_CHARS]
    head, tail = text[:_END_CHARS], text[-_END_CHARS:]
    return f"{head.rpartition(chr(10))[0] or head}\n{tail.partition(chr(10))[2]}"


def reason_in(error: Any) -> str:
    """An API's error in a line: its status and its innermost message or code, however deeply they are nested."""
    if not isinstance(error, dict):
        words, brace, body = text_of(error).partition("{")
        inner = unwrapped(brace + body.rstrip()) if brace else None
        return f"{words}{reason_in(inner)}" if isinstance(inner, dict) else text_of(error)
    status = message = code = None
    level: Any = error
    for _ in range(_MAX_NESTING):
        if not isinstance(level, dict):
            message = level if level and isinstance(level, str) else message
            break
        status = status or level.get("status")
        message = level.get("formatted") or level.get("message") or message
        code = level.get("code") or level.get("type") or code
        level = None if "formatted" in level else level.get("error") or level.get("cause")
    said = text_of(message or code)
    said = said if message is None or len(said) > _END_CHARS else reason_in(said)
    return said if not status or text_of(status) in said[:40] else f"{text_of(status)} {said}".strip()


def template_of(line: str) -> str:
    """A line with its variable parts masked, so that like lines are equal."""
    return _VARIABLE.sub(lambda match: f"<{match.lastgroup}>", line[:300])[:200]


def outcome_sample(text: str) -> tuple[str, int]:
    """Enough of a result to compare it with a later one: its two ends, and a hash of the rest."""
    if len(text) <= 2 * _SAMPLE_CHARS:
        return text, 0
    # Counting lines, not characters, so that a longer number further up does not shift the cuts.
    *head, rest = text.split("\n", _SAMPLE_LINES)
    middle, *tail = rest.rsplit("\n", _SAMPLE_LINES)
    if len(text) - len(middle) <= 4 * _SAMPLE_CHARS and len(tail) == _SAMPLE_LINES:
        return "\n".join(head + tail), _fingerprint(middle) & ~1
    return text[:_SAMPLE_CHARS] + text[-_SAMPLE_CHARS:], _fingerprint(text) | 1


def _fingerprint(text: str) -> int:
    """Blind to numbers and hex ids. Its lowest bit is left to say that the sample was cut within lines."""
    return key_of_bytes(text.encode("utf-8", "replace").translate(None, _DIGITS))


def outcome_signature(sample: tuple[str, int]) -> int:
    """Equal for two results that differ in nothing but ids, pids and timings."""
    text, rest = _NOISE.sub("#", sample[0]), sample[1]
    if rest & 1:  # the text next to the cuts has shifted
        text = text[:_STEADY_CHARS] + text[-_STEADY_CHARS:]
    return key_of(f"{rest}\0{text}")


def same_outcome(one: tuple[str, int] | int, other: tuple[str, int]) -> bool:
    """`one` is a sample, or its signature."""
    if isinstance(one, int):
        return one == outcome_signature(other)
    return one == other or (one[1] == other[1] and outcome_signature(one) == outcome_signature(other))
