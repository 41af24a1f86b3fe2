"""How much of a tool's result comes up again in what the agent says and does afterwards."""

from collections import Counter
from typing import Any, NamedTuple

from agenteye.engine.diagnosis.words import MAX_CHARS, text_in, words_in
from agenteye.engine.ingest.payloads import Payload
from agenteye.engine.parsing.previews import text_of, unwrapped

# Text is compared in at most this many stretches of lines.
MAX_STRETCHES = 100
FEWEST_PARTS = 8
_REFERENCED_SHARE = 0.2
_STRETCH_CHARS = 400
_MAX_NESTING = 5


class Part(NamedTuple):
    chars: int
    # Words that few other parts have, so that a later use of one points here.
    marks: set[str]
    is_record: bool

    def is_referenced(self, used: set[str]) -> bool:
        """A long conversation shares a word with any text by chance. Only a record's id is proof by itself."""
        shared = self.marks & used
        named = self.is_record and not all(word.isalpha() for word in shared)
        return named or (bool(shared) and len(shared) >= _REFERENCED_SHARE * len(self.marks))


def parts_of(payload: Payload) -> list[Part]:
    """A result's records if it is a JSON collection, or else stretches of its lines."""
    result = max(payload.outputs, key=lambda output: len(text_of(output)), default="")
    records = _records(result)
    texts = [text_in(record) for record in records] or _stretches(text_in(result)[:MAX_CHARS])
    words = [{word for word in words_in(text) if _can_mark(word, bool(records))} for text in texts]
    spread = Counter(word for group in words for word in group)
    rare = max(len(texts) // 25, 1)
    asked = words_in(text_in(payload.input))
    return [
        Part(len(text), {word for word in group if spread[word] <= rare} - asked, bool(records))
        for text, group in zip(texts, words, strict=True)
    ]


def unreferenced_share(parts: list[Part], used: set[str]) -> float:
    whole = sum(part.chars for part in parts)
    return sum(part.chars for part in parts if not part.is_referenced(used)) / whole if whole else 1.0


def _can_mark(word: str, in_record: bool) -> bool:
    """In text a short number is more likely a line's number than an id."""
    if word.isdigit():
        return len(word) >= (2 if in_record else 4)
    return len(word) >= (4 if word.isalpha() else 2)


def _records(value: Any) -> list[Any]:
    """Looks inside wrappers such as {"results": [...]} for the collection that makes up the bulk."""
    for _ in range(_MAX_NESTING):
        value = unwrapped(value)
        if not value or not isinstance(value, dict | list):
            break
        items = list(value.values()) if isinstance(value, dict) else value
        sizes = [len(text_of(item)) for item in items]
        if 2 * max(sizes) <= sum(sizes) and (len(items) >= FEWEST_PARTS or isinstance(value, list)):
            return [{"key": key, "value": item} for key, item in value.items()] if isinstance(value, dict) else items
        value = items[sizes.index(max(sizes))]
    return []


def _stretches(text: str) -> list[str]:
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) < FEWEST_PARTS:
        lines = [text[at : at + _STRETCH_CHARS] for at in range(0, len(text), _STRETCH_CHARS)]
    step = max(-(-len(lines) // MAX_STRETCHES), 1)
    return ["\n".join(lines[at : at + step]) for at in range(0, len(lines), step)]
