"""Makes log text safe to show or write: secrets out, control codes visible. Standard library only."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from typing import NamedTuple

MASK = "[REDACTED]"
MAX_DEPTH = 64


class Rule(NamedTuple):
    """`pattern` runs only where a lower-case hint occurs. Its group `secret`, if any, is what goes."""

    name: str
    hints: tuple[str, ...]
    pattern: str


# A token starts a word, or follows an escape that was left in the text (`\n`, `%3D`).
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_TAIL = r"[A-Za-z0-9_-]"
_ASSIGNED = r"""\\?["']?[ \t]{0,8}(?:=>|:=|[:=])[ \t]{0,8}"""
_NOT_MASKED = r"(?!\[REDACTED\]|\$[{(A-Z])"
_PASSWORD = r"(?:password|passwd|passphrase)"
_KEY = r"(?:secret|token|credentials?|(?:api|access|secret|private|account|auth|signing|master)[_-]?key)"


def _value(shortest: int) -> str:
    """A quoted value to its closing quote, or a bare one to the next separator."""
    quoted = rf"""(?<=")[^"\n]{{{shortest},}}?(?=\\?")|(?<=')[^'\n]{{{shortest},}}(?=')"""
    return rf"""(?:\\?["'])?{_NOT_MASKED}(?P<secret>{quoted}|[^\s"'\\,;&=][^\s"'\\,;&]{{{shortest - 1},}})"""


RULES = (
    Rule(
        "private key",
        ("private key",),
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{0,50}-----|\Z)",
    ),
    Rule("API key", ("sk-",), rf"{_START}sk-(?={_TAIL}{{0,40}}(?:[0-9A-Z]|[a-z]{{16}})){_TAIL}{{12,}}"),
    Rule(
        "GitHub token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"(?:gh[pousr]_|github_pat_)\w{20,}",
    ),
    Rule("GitLab token", ("glpat-",), rf"glpat-{_TAIL}{{16,}}"),
    Rule("AWS key id", ("akia", "asia"), r"(?:AKIA|ASIA)[0-9A-Z]{16,}"),
    Rule("Google key", ("aiza", "ya29.", "gocspx-"), rf"(?:AIza|ya29\.|GOCSPX-){_TAIL}{{20,}}"),
    Rule(
        "Slack token",
        ("xox", "xapp-", "hooks.slack"),
        rf"(?:xox[a-z]|xapp)-{_TAIL}{{10,}}|(?<=hooks\.slack\.com/services/)[\w/]{{20,}}",
    ),
    Rule("Stripe key", ("k_live_", "k_test_", "whsec_"), rf"{_START}(?:[sr]k_(?:live|test)|whsec)_\w{{16,}}"),
    Rule(
        "service token",
        ("npm_", "hf_", "gsk_", "xai-", "pypi-"),
        rf"{_START}(?:(?:npm_|hf_|gsk_|xai-)[A-Za-z0-9]{{30,}}|pypi-Ag{_TAIL}{{30,}})",
    ),
    Rule("JSON web token", ("eyj",), rf"(?<![\w-]{{3}})eyJ{_TAIL}{{8,}}+\.{_TAIL}{{4,}}+\.{_TAIL}*"),
    Rule(
        "authorization",
        ("bearer", "authorization"),
        rf"(?i)(?:bearer[ \t]+(?![a-z]{{1,15}}\b)|authorization{_ASSIGNED}\\?[\"']?(?:basic|token|bearer) +)"
        r"(?P<secret>[\w.~+/=-]{8,})",
    ),
    Rule("cookie", ("cookie:",), rf"(?i)cookie:[ \t]*{_NOT_MASKED}(?P<secret>[\w.-]+=[^\n\"'\\]{{8,}})"),
    Rule("URL password", ("://",), rf"://[^\s/:@\"']{{0,128}}:{_NOT_MASKED}(?P<secret>[^\s/\"']{{1,256}})@"),
    Rule(
        "password",
        ("passw", "passp", "pwd"),
        rf"(?i)(?:{_PASSWORD}{_ASSIGNED}|pwd=(?![/~])|--{_PASSWORD}[ \t]+(?!-)){_value(4)}",
    ),
    Rule(
        "named secret",
        ("secret", "token", "key", "credential"),
        rf"(?i)(?:{_KEY}{_ASSIGNED}|--[a-z-]{{0,20}}{_KEY}[ \t]+(?!-)){_value(8)}",
    ),
)

_STYLE_CODES = r"\x1b\[[0-9;:]*m"
_CONTROL_CODES = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_SECRET_FIELD = rf"(?i)(?:{_PASSWORD}|{_KEY}|authorization|cookie)$"
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# How far past a preview's end a secret may reach and still be seen whole.
_LOOKAHEAD = 300

_compiled = cache(re.compile)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _SHORT_ESCAPES.get(match[0]) or (f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}")


def visible(text: str) -> str:
    """Control codes, line breaks included, written as escapes."""
    return text if text.isprintable() else _compiled(_CONTROL_CODES).sub(_escape, text)


def without_styles(text: str) -> str:
    return _compiled(_STYLE_CODES).sub("", text) if "\x1b" in text else text


class Redactor:
    """The built-in rules plus the user's own (name to regular expression), with a count of hits for each."""

    def __init__(self, extra: Mapping[str, str] | None = None) -> None:
        self._own = tuple(Rule(name, (), pattern) for name, pattern in (extra or {}).items())
        self.rules = self._own + RULES
        self.hits: Counter[str] = Counter()

    @cached_property
    def _hinted(self) -> re.Pattern[str]:
        return re.compile("|".join(re.escape(hint) for rule in RULES for hint in rule.hints))

    def redact(self, text: str) -> str:
        """Secrets masked; everything else as it was."""
        lower = text.lower()
        for rule in self.rules if self._hinted.search(lower) else self._own:
            if not rule.hints or any(hint in lower for hint in rule.hints):
                text, count = _compiled(rule.pattern).subn(_mask, text)
                if count:
                    self.hits[rule.name] += count
        return text

    def line(self, text: str, limit: int = 300) -> str:
        """One safe line of at most `limit` characters. The cut comes last, so that it splits no secret."""
        head = text[: limit + _LOOKAHEAD]
        safe = visible(self.redact(without_styles(head)))
        if len(head) < len(text):
            # Masking may have pulled the first cut, and half a secret with it, into view.
            return safe[: min(limit - 1, max(len(safe) - 40, len(MASK)))] + "…"
        return safe if len(safe) <= limit else safe[: limit - 1] + "…"

    def block(self, text: str) -> str:
        """Safe text that keeps its line breaks."""
        lines = self.redact(without_styles(text)).replace("\r\n", "\n").expandtabs(4).split("\n")
        return "\n".join(map(visible, lines))

    def value(self, value: object, depth: int = 0) -> object:
        """A JSON value with every string redacted, and whatever stands under a secret's name masked."""
        if isinstance(value, str):
            return self.redact(without_styles(value))
        if isinstance(value, dict | list) and depth > MAX_DEPTH:
            return "[too deep]"
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {self.redact(str(key)): self._field(str(key), item, depth) for key, item in value.items()}
        return value

    def _field(self, name: str, value: object, depth: int) -> object:
        if value and value != MASK and isinstance(value, str) and _compiled(_SECRET_FIELD).search(name):
            self.hits["named secret"] += 1
            return MASK
        return self.value(value, depth + 1)


def _mask(match: re.Match[str]) -> str:
    if match.groupdict().get("secret") is None:
        return MASK if match[0] else ""
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
