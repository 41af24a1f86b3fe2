"""What Claude Code's file tools change: from their arguments, and more exactly from their side results."""

from typing import Any

from msgspec import Raw, Struct, ValidationError

from agenteye.engine.model import Span
from agenteye.engine.parsing.collector import Collector
from agenteye.engine.parsing.previews import decoded
from agenteye.engine.parsing.reader import decoder

EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


class _Hunk(Struct, gc=False):
    oldStart: int
    oldLines: int
    newStart: int
    newLines: int
    lines: list[str]


class _Applied(Struct, gc=False):
    structuredPatch: list[_Hunk] | None = None


_decode_applied = decoder(_Applied).decode


def book_edits(out: Collector, span: Span, raw_arguments: Raw) -> None:
    arguments = decoded(raw_arguments)
    if not (span.writes and isinstance(arguments, dict)):
        return
    path, several = span.writes[0], arguments.get("edits")
    if span.name == "Write":
        out.edit(span, path, None, _text(arguments.get("content")))
    elif span.name == "NotebookEdit":
        out.edit(span, path, "", _text(arguments.get("new_source")))
    else:
        for edit in several if isinstance(several, list) else [arguments]:
            if isinstance(edit, dict):
                out.edit(span, path, _text(edit.get("old_string")), _text(edit.get("new_string")))


def book_patch(out: Collector, span: Span, path: str, side_result: Raw) -> None:
    """A new file has none, and neither has a sub-agent's call in some versions."""
    try:
        hunks = _decode_applied(side_result).structuredPatch if side_result else None
    except ValidationError:
        return
    if hunks:
        out.patch(span, path, "".join(map(_unified, hunks)))


def _unified(hunk: _Hunk) -> str:
    header = f"@@ -{hunk.oldStart},{hunk.oldLines} +{hunk.newStart},{hunk.newLines} @@"
    return "\n".join((header, *hunk.lines, ""))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
