"""Makes log text safe to show or write: secrets out, control codes visible. Standard library only."""

import re
import string
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import accumulate

from agenteye.engine.redaction import keys
from agenteye.engine.redaction.assignments import named_values
from agenteye.engine.redaction.commands import COMMANDS
from agenteye.engine.redaction.names import STEMS, Secrecy, is_secret, secrecy
from agenteye.engine.redaction.phrases import PHRASES
from agenteye.engine.redaction.rule import MASK as MASK
from agenteye.engine.redaction.rule import Rule, Text, compiled, secret_of
from agenteye.engine.redaction.shapes import SHAPES, tokens_in

# Raise it with each change of what the built-in rules mask: stored text is then redacted again.
RULES_VERSION = 4
MAX_DEPTH = 64

_KEYS = Rule("private key", ("private key", "private-lines"), keys.private_keys)
_NAMES = Rule("named secret", STEMS, named_values)
_BY_CONTEXT = (_KEYS, *PHRASES, *COMMANDS, _NAMES)
RULES = SHAPES + _BY_CONTEXT

# Where a secret starts and ends, and the rule that found it.
_Find = tuple[int, int, str]

_STYLE_CODES = r"\x1b\[[0-9;:]*[mK]"
# Also as JSON, or a `repr`, writes them.
_SPELT_STYLE_CODES = r"(?:\x1b|\\{1,4}(?:u00|x)1b)\[[0-9;:]*[mK]"
_BEYOND_ASCII = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CONTROL_CODES = rf"[\x00-\x1f{_BEYOND_ASCII}]"
_CODES_BUT_LAYOUT = rf"[\x00-\x08\x0b-\x1f{_BEYOND_ASCII}](?<!\r(?=\n))"
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# How far past a preview's end a secret may reach and still be seen whole.
_LOOKAHEAD = 300
_WORD_CHARS, _SHORT_CHARS = 100, 400
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_COMMONEST_FIRST = " eacdtosrinl_-upmhgbfywkxzjq:'\""
# A mask can bring two things together that then make a secret. More rounds than this take a text made for it.
_MAX_ROUNDS = 8
_MAX_KEY_LINES = 200
_ABOVE_CHARS = 200
# A secret's name with nothing after it but signs, or a command that goes on.
_OPEN_ENDED = rf"(?:{'|'.join(STEMS)})[\w.-]{{0,40}}+(?:</\w+>|[^\w\n]){{0,12}}+\s*$|\\\s*$"


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _SHORT_ESCAPES.get(match[0]) or (f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}")


def visible(text: str) -> str:
    """Control codes, line breaks included, written as escapes."""
    if text.isprintable():
        return text
    text = text.replace("\n", "\\n").replace("\t", "\\t")  # the usual ones, which this does quicker
    return text if text.isprintable() else compiled(_CONTROL_CODES).sub(_escape, text)


def without_styles(text: str) -> str:
    return compiled(_STYLE_CODES).sub("", text) if "\x1b" in text else text


@cache
def _hints() -> dict[str, list[tuple[str, Rule]]]:
    """Each hint with its rule, under the shortest hint that is a part of it. Most texts need a look for those only."""
    hints = [(hint, rule) for rule in _BY_CONTEXT for hint in rule.hints]
    under: dict[str, list[tuple[str, Rule]]] = {}
    for hint, rule in hints:
        under.setdefault(min((part for part, _ in hints if part in hint), key=len), []).append((hint, rule))
    return under


@cache
def _any_hint() -> re.Pattern[str]:
    """Each is looked for from its rarest character, so that the search passes over most of a text."""
    endings: dict[str, list[str]] = {}
    for hint in _hints():
        pivot = max(hint, key=_COMMONEST_FIRST.find)
        endings.setdefault(pivot, []).append(f"{re.escape(hint.partition(pivot)[2])}(?<={re.escape(hint)})")
    return re.compile("|".join(f"{re.escape(pivot)}(?:{'|'.join(its)})" for pivot, its in endings.items()))


def _built_in(text: str) -> list[_Find]:
    found = tokens_in(text)
    if len(text) >= keys.LINE_CHARS:
        found += [(*line, _KEYS.name) for line in keys.stray_lines(text)]
    # One search for all hints is quicker on a short text, one for each on a long one.
    if len(text) > _SHORT_CHARS or _any_hint().search(text.lower()):
        forms = Text(text)
        for part in filter(forms.lower.__contains__, _hints()):
            for hint, rule in _hints()[part]:
                if hint in forms.lower and callable(rule.pattern):
                    found += [(*stretch, rule.name) for stretch in rule.pattern(forms, hint)]
    return found


@lru_cache(2048)
def _is_plain(word: str) -> bool:
    """Field names and ids come again and again."""
    return "[" not in word and not _built_in(word)


class Redactor:
    """The built-in rules plus the user's own (name to regular expression), with a count of hits for each.

    Redacting a second time changes nothing.
    """

    def __init__(self, extra: Mapping[str, str] | None = None) -> None:
        self._own = dict(extra or {})
        self.hits: Counter[str] = Counter()

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*(Rule(name, (), pattern) for name, pattern in self._own.items()), *RULES)

    @property
    def stamp(self) -> int:
        """The same in every process for the same rules. Text that was stored under another needs redacting again."""
        return zlib.crc32(ascii((RULES_VERSION, sorted(self._own.values()))).encode())

    def are_plain_ids(self, ids: list[str]) -> bool:
        """A quick proof, good for most ids, that `line` would leave each as it is."""
        text = " ".join(ids)
        plain = (
            not self._own and max(map(len, ids), default=0) <= _WORD_CHARS and text.isprintable() and "[" not in text
        )
        return plain and not _built_in("\n".join(ids))

    def redact(self, text: str) -> str:
        """Secrets masked; everything else as it was, but for colour codes that cut a secret in two."""
        if len(text) <= _WORD_CHARS and not self._own and _is_plain(text):
            return text
        if "1b[" in text or "\x1b" in text:
            bare = compiled(_SPELT_STYLE_CODES).sub("", text)
            if bare != text and (masked := self._masked(bare)) != bare:
                return masked
        return self._masked(text)

    def _masked(self, text: str) -> str:
        for _ in range(_MAX_ROUNDS):
            if not (found := self._find(text)) or (masked := self._mask(text, found)) == text:
                break
            text = masked
        return text

    def _find(self, text: str) -> list[_Find]:
        found = _built_in(text)
        for name, pattern in self._own.items():
            found += [(*secret_of(match), name) for match in compiled(pattern).finditer(text)]
        return found

    def _mask(self, text: str, found: list[_Find]) -> str:
        """Finds that overlap become one mask. One that lies within a mask is no find."""
        pieces, done = [], 0
        for start, end, name in sorted(found, key=lambda find: find[0]):
            if start >= end or text.find(MASK, max(end - len(MASK), 0), start + len(MASK)) >= 0:
                continue
            if start >= done:
                pieces += [text[done:start], MASK]
                self.hits[name] += 1
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def line(self, text: str, limit: int = 300) -> str:
        """One safe line of at most `limit` characters. The cut comes last, so that it splits no secret."""
        head = text[: limit + _LOOKAHEAD]
        safe = visible(self.redact(without_styles(head)))
        if len(head) < len(text):
            # Masking may have pulled the first cut, and half a secret with it, into view.
            whole = safe.rstrip(_TOKEN_CHARACTERS) if len(safe) < len(head) else safe
            return safe[: min(limit - 1, max(min(len(whole), len(safe) - 40), len(MASK)))] + "…"
        return safe if len(safe) <= limit else safe[: limit - 1] + "…"

    def block(self, text: str) -> str:
        """Safe text that keeps its line breaks."""
        lines = self.redact(without_styles(text)).replace("\r\n", "\n").expandtabs(4).split("\n")
        return "\n".join(map(visible, lines))

    def value(self, value: object, depth: int = 0) -> object:
        """A JSON value with every string safe but for its layout, and what stands under a secret's name masked."""
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, dict | list) and depth > MAX_DEPTH:
            return "[too deep]"
        if isinstance(value, list):
            if len(texts := [item for item in value if isinstance(item, str)]) > 1:
                safe = iter(self._together(texts))
                value = [next(safe) if isinstance(item, str) else item for item in value]
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, dict):
            # Environment variables and headers are often listed as {"name": ..., "value": ...}.
            named = value.get("name") or value.get("key") or value.get("Name") or value.get("Key")
            if value.get("kind") == "Secret":
                value = value | {key: MASK for key in ("data", "stringData") if value.get(key)}
            return {
                self._string(str(key)): self._field(str(named if key in ("value", "Value") else key), item, depth)
                for key, item in value.items()
            }
        return value

    def _string(self, text: str) -> str:
        safe = self.redact(without_styles(text))
        return safe if safe.isprintable() else compiled(_CODES_BUT_LAYOUT).sub(_escape, safe)

    def _together(self, items: list[str]) -> list[str]:
        """In a list, one string may give away the next: they are arguments, a header and its value, or lines."""
        for joint in ('", "', "\n"):
            starts = list(accumulate((len(item) + len(joint) for item in items), initial=1))
            found: dict[int, list[_Find]] = {}
            for start, end, name in _built_in(f"{joint[0]}{joint.join(items)}{joint[0]}"):
                for index in range(max(bisect_right(starts, start) - 1, 0), min(bisect_right(starts, end), len(items))):
                    within = (max(start - starts[index], 0), min(end - starts[index], len(items[index])), name)
                    found.setdefault(index, []).append(within)
            items = [self._mask(item, found[index]) if index in found else item for index, item in enumerate(items)]
        return items

    def _field(self, name: str, value: object, depth: int) -> object:
        level = secrecy(name[-60:]) if value and value not in (MASK, True) else Secrecy.NONE
        if level >= Secrecy.SURE:
            # A number under "token" is a count; under "password" it is the password.
            secret = isinstance(value, str | list | dict) or level == Secrecy.PASSWORD
        else:
            items = value if level and isinstance(value, list) else [value] if level else []
            secret = any(isinstance(item, str) and is_secret(item, level) for item in items)
        if secret:
            self.hits[_NAMES.name] += 1
            return MASK
        return self.value(value, depth + 1)


class Lines:
    """Masks what only an earlier line gives away, for text that comes a line or a few at a time."""

    def __init__(self) -> None:
        self._key_lines_left = 0
        # The end of the line above, if it has a secret's name. It holds no secret.
        self._above = ""

    @property
    def in_a_key(self) -> bool:
        return self._key_lines_left > 0

    def masked(self, text: str, redactor: Redactor) -> str:
        """Secrets that show within `text` are left for `redactor`."""
        found: list[_Find] = []
        above, self._above = self._above, ""
        if self.in_a_key:
            last = compiled(keys.END).search(text)
            found += [(*line, _KEYS.name) for line in keys.lone_lines(text[: last.start()] if last else text)]
            self._key_lines_left = 0 if last else max(self._key_lines_left - text.rstrip().count("\n") - 1, 0)
        if above:
            below = [find for find in _built_in(above + text) if find[1] > len(above)]
            below = [(max(start - len(above), 0), end - len(above), name) for start, end, name in below]
            if not text.strip():
                self._above = above
            elif below and not text[: below[0][0]].strip(" \t+-\"'"):
                # A block or a list may go on. Its first line says how deeply it is indented.
                self._above = above if above.endswith(f"{MASK}\n") else f"{above}{text[: below[0][0]][:80]}{MASK}\n"
            found += below
        if "PRIVATE KEY" in text or "Private-Lines" in text:
            *_, marker = None, *compiled(f"(?P<begin>{keys.BEGIN})|{keys.END}").finditer(text)
            self._key_lines_left = _MAX_KEY_LINES if marker and marker["begin"] else 0
        if not self._above and compiled(_OPEN_ENDED).search(text[-_ABOVE_CHARS:].lower()):
            self._above = Redactor().redact(text[-_LOOKAHEAD - _ABOVE_CHARS :])[-_ABOVE_CHARS:].rstrip("\r\n") + "\n"
        return redactor._mask(text, found) if found else text
