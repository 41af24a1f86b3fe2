"""How text and queries are split into words. Both go the same way, so that whatever is typed finds its text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import msgspec

from agenteye.engine.model import Role

MAX_QUERY_CHARS = 1000
MAX_TERMS = 32
SEARCHED: tuple[Role, ...] = ("prompt", "reply", "call", "result")
# Scripts that put no space between words, and emoji. Each character is a word, and a run of them a phrase.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u2fdf\u3005-\u3007\u3040-\u31ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U0001f000-\U0001faff\U00020000-\U0003ffff"
)
_QUOTES = str.maketrans("“”„«»", '"""""')
_ASIDE = re.compile(r"\\[nrt]")


@cache
def _unspaced() -> re.Pattern[str]:
    return re.compile(f"[{_UNSPACED}]")


def searched_text(role: Role, text: str) -> str:
    """Of a tool call, the values of its arguments without their names."""
    return "\n".join(_values(msgspec.json.decode(text))) if role == "call" else text


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif isinstance(value, str):
        # In a script, a line break that is still an escape would join the word after it.
        yield _ASIDE.sub(" ", value) + "\n" + value if "\\n" in value else value


def indexed(text: str) -> str:
    """What the index is given. Removing a row takes the same again, so a change here needs a new index."""
    return text if text.isascii() else _unspaced().sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        plain = unicodedata.normalize("NFKD", letter)[0] if code < 0x2000 else unicodedata.normalize("NFKC", letter)[0]
        self[code] = plain.lower()[0]
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """Without case and accents, and each character still in its place."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


class Term(NamedTuple):
    """A word or a quoted phrase, as typed."""

    text: str
    # Its last word may go on.
    prefix: bool

    @property
    def words(self) -> list[str]:
        text = indexed(self.text)
        return re.findall(r"[^\W_]+" if text.isascii() else f"[^\\W_]+|[{_UNSPACED}]", text)

    @property
    def phrase(self) -> str:
        """In FTS5's syntax. Within quotes nothing is an operator."""
        return '"' + indexed(self.text).replace("\0", " ") + '"' + "*" * self.prefix

    @property
    def pattern(self) -> str:
        """For marking it in folded text."""
        words = [folded(word) for word in self.words]
        if not words:
            return re.escape(folded(self.text))
        edges = [word.isascii() or not _unspaced().match(word) for word in (words[0], words[-1])]
        ending = "[a-z0-9]*" if self.prefix else "(?![a-z0-9])"
        return "(?<![a-z0-9])" * edges[0] + r"[\W_]*".join(map(re.escape, words)) + ending * edges[1]


def terms_of(query: str, unfinished: bool = False) -> list[Term]:
    """A quote need not be closed. A word that ends in `*`, or is `unfinished` as it is typed, is the start of one."""
    query = query[:MAX_QUERY_CHARS].encode("utf-8", "replace").decode()
    query = unicodedata.normalize("NFKC", query).translate(_QUOTES)
    terms = []
    for match in re.finditer(r'"([^"]*)"?|[^\s"]+', query):
        text = (match[0] if match[1] is None else match[1]).strip()
        growing = unfinished and match.end() == len(query) and query[-1].isalnum()
        if text:
            terms.append(Term(text, growing or (match[1] is None and text.endswith("*"))))
    return list(dict.fromkeys(terms))[:MAX_TERMS]
