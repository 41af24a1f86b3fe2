"""Makes log text safe to show or write: secrets out, control codes visible. Standard library only."""

import re
import string
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

MASK = "[REDACTED]"
MAX_DEPTH = 64


class Rule(NamedTuple):
    """`pattern` runs only where a lower-case hint occurs. Its group `secret`, if any, is what goes.

    A built-in rule sees only the lines that hold a hint, unless its pattern begins with `(?s)`.
    """

    name: str
    hints: tuple[str, ...]
    pattern: str


# A key starts a word, or follows an escape that was left in the text (`\n`, `%3D`, a terminal's `[2J`).
_SK = r"sk-(?:(?<![A-Za-z0-9]...)|(?<=\\[nrt]...)|(?<=%[0-9A-F]{2}...)|(?<=[0-9;\[][A-Za-z]...))"
_TAIL = r"[A-Za-z0-9_-]"
_ASSIGNED = r"""\\?["']?[ \t]{0,8}(?:=>|:=|[:=])[ \t]{0,8}"""
_NOT_MASKED = r"(?!\[REDACTED\]|\$[{(A-Z])"
_PASSWORD = r"(?:password|passwd|passphrase)"
_KEY_KINDS = r"(?:api|access|secret|private|account|auth|signing|master|encryption|license)"
_KEY = rf"(?:secret|token|credentials?|{_KEY_KINDS}[_-]?key)"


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
    Rule(
        "API key",
        ("sk-",),
        rf"(?:{_SK}(?={_TAIL}{{0,40}}(?:[0-9A-Z]|[a-z]{{16}}))|sk-(?=ant-[a-z]+\d|proj-\w{{16}}|[A-Za-z0-9]{{32}}))"
        rf"{_TAIL}{{12,}}",
    ),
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
    Rule("Stripe key", ("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}"),
    Rule(
        "service token",
        ("npm_", "hf_", "gsk_", "xai-", "pypi-", "dop_v1_", "shpat_", "sg."),
        rf"(?:npm_|hf_|gsk_|xai-|dop_v1_|shpat_)[A-Za-z0-9]{{30,}}|pypi-Ag{_TAIL}{{30,}}"
        rf"|SG\.{_TAIL}{{22}}\.{_TAIL}{{30,}}",
    ),
    Rule("JSON web token", ("eyj",), rf"eyJ(?:(?!eyJ){_TAIL}){{8,}}+\.{_TAIL}{{4,}}+\.{_TAIL}*"),
    Rule(
        "authorization",
        ("bearer", "authorization"),
        rf"(?i)(?:bearer[ \t]+(?![a-z]{{1,15}}\b)"
        rf"|authorization{_ASSIGNED}\\?[\"']?(?:(?:basic|token|bearer|apikey|key) +|(?=[\w.~+/=-]{{20}})))"
        r"(?P<secret>[\w.~+/=-]{8,})",
    ),
    Rule(
        "cookie",
        ("cookie",),
        rf"(?i)cookie\\?[\"']?:[ \t]*\\?[\"']?{_NOT_MASKED}(?P<secret>[\w.-]{{1,100}}=[^\n\"'\\]{{8,}})",
    ),
    Rule("URL password", ("://",), rf"://[^\s/:@\"']{{0,128}}:{_NOT_MASKED}(?P<secret>[^\s/\"']{{1,256}})@"),
    Rule(
        "login option",
        ("curl ", "sshpass ", "mysql"),
        r"(?:curl [^\n|;]{0,300}?(?<= )(?:-u|--user)[ =]?[\"']?[^\s:]{1,100}:|sshpass -p ?[\"']?"
        rf"|mysql\w{{0,8}} [^\n|;]{{0,300}}?(?<= )-p[\"']?){_NOT_MASKED}(?P<secret>[^\s\"'\\]{{4,}})",
    ),
    Rule(
        "password",
        ("passw", "passp", "pwd"),
        rf"(?i)(?:{_PASSWORD}{_ASSIGNED}|pwd=(?![/~])|--{_PASSWORD}[ \t]+(?!-)){_value(4)}",
    ),
    Rule(
        "named secret",
        ("secret", "token", "key", "credential"),
        rf"(?i)(?:{_KEY}{_ASSIGNED}|--[a-z-]{{0,20}}{_KEY}[ \t]+(?!-))(?![\d.]{{1,12}}+(?![\w-])){_value(8)}",
    ),
    Rule(
        "secret variable",
        ("_key", "_pass", "?key=", "&key=", "sig=", "signature="),
        rf"(?:_(?:KEY(?:_BASE)?|PASS)|[?&](?:key|sig|[\w-]{{0,10}}[Ss]ignature))={_value(8)}",
    ),
)

_STYLE_CODES = r"\x1b\[[0-9;:]*[mK]"
# Also as JSON, or a `repr`, writes them.
_SPELT_STYLE_CODES = r"(?:\x1b|\\{1,4}(?:u00|x)1b)\[[0-9;:]*[mK]"
_BEYOND_ASCII = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CONTROL_CODES = rf"[\x00-\x1f{_BEYOND_ASCII}]"
_CODES_BUT_LAYOUT = rf"[\x00-\x08\x0b-\x1f{_BEYOND_ASCII}](?<!\r(?=\n))"
_SECRET_FIELD = rf"(?i)(?:{_PASSWORD}|{_KEY}|authorization|cookie)$"
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# How far past a preview's end a secret may reach and still be seen whole.
_LOOKAHEAD = 300
_SHORT_CHARS = 600
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_COMMONEST_FIRST = "eacdtosrinl_-upmhgbfywkxzjq:"

_compiled = cache(re.compile)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _SHORT_ESCAPES.get(match[0]) or (f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}")


def visible(text: str) -> str:
    """Control codes, line breaks included, written as escapes."""
    if text.isprintable():
        return text
    text = text.replace("\n", "\\n").replace("\t", "\\t")  # the usual ones, which this does quicker
    return text if text.isprintable() else _compiled(_CONTROL_CODES).sub(_escape, text)


def without_styles(text: str) -> str:
    return _compiled(_STYLE_CODES).sub("", text) if "\x1b" in text else text


@cache
def _hinted() -> re.Pattern[str]:
    """Finds any hint. Each is looked for from its rarest character, so that the search passes over most of a text."""
    endings: dict[str, list[str]] = {}
    for hint in (hint for rule in RULES for hint in rule.hints):
        pivot = max(hint, key=_COMMONEST_FIRST.find)
        endings.setdefault(pivot, []).append(f"{re.escape(hint.partition(pivot)[2])}(?<={re.escape(hint)})")
    return re.compile("|".join(f"{re.escape(pivot)}(?:{'|'.join(its)})" for pivot, its in endings.items()))


class Redactor:
    """The built-in rules plus the user's own (name to regular expression), with a count of hits for each."""

    def __init__(self, extra: Mapping[str, str] | None = None) -> None:
        self._own = tuple(Rule(name, (), pattern) for name, pattern in (extra or {}).items())
        self.rules = self._own + RULES
        self.hits: Counter[str] = Counter()

    def are_plain_ids(self, ids: list[str]) -> bool:
        """A quick proof, good for most ids, that `line` would leave each as it is."""
        text = " ".join(ids)
        plain = not self._own and max(map(len, ids), default=0) <= 100 and text.isprintable() and "[" not in text
        return plain and not _hinted().search(text.lower())

    def redact(self, text: str) -> str:
        """Secrets masked; everything else as it was, but for colour codes that cut a secret in two."""
        if "1b[" in text or "\x1b" in text:
            bare = _compiled(_SPELT_STYLE_CODES).sub("", text)
            if bare != text and (masked := self._masked(bare)) != bare:
                return masked
        return self._masked(text)

    def _masked(self, text: str) -> str:
        lower = text.lower()
        # One search for all hints is quicker on a short text, one for each on a long one.
        for rule in self.rules if len(text) > _SHORT_CHARS or _hinted().search(lower) else self._own:
            hints = [hint for hint in rule.hints if hint in lower]
            if hints or not rule.hints:
                masked = self._apply(rule, text, _lines_with(hints, lower) if _by_line(rule, text, lower) else None)
                if masked is not text:
                    text, lower = masked, masked.lower()
        return text

    def _apply(self, rule: Rule, text: str, stretches: list[tuple[int, int]] | None) -> str:
        """Returns the very same string if the rule finds nothing."""
        pattern, pieces, done = _compiled(rule.pattern), [], 0
        for stretch in stretches or [(0, len(text))]:
            for match in pattern.finditer(text, *stretch):
                start, end = match.span("secret" if match.groupdict().get("secret") is not None else 0)
                if done <= start < end:
                    pieces += [text[done:start], MASK]
                    done = end
        if not pieces:
            return text
        self.hits[rule.name] += len(pieces) // 2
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
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, dict):
            # Environment variables and headers are often listed as {"name": ..., "value": ...}.
            named = value.get("name") or value.get("key")
            return {
                self._string(str(key)): self._field(str(named if key == "value" else key), item, depth)
                for key, item in value.items()
            }
        return value

    def _string(self, text: str) -> str:
        safe = self.redact(without_styles(text))
        return safe if safe.isprintable() else _compiled(_CODES_BUT_LAYOUT).sub(_escape, safe)

    def _field(self, name: str, value: object, depth: int) -> object:
        secret = _compiled(_SECRET_FIELD).search(name[-20:]) if value and value not in (MASK, True) else None
        # A number under "token" is a count; under "password" it is the password.
        if secret and (isinstance(value, str | list | dict) or secret[0].lower().startswith("pass")):
            self.hits["named secret"] += 1
            return MASK
        return self.value(value, depth + 1)


def _by_line(rule: Rule, text: str, lower: str) -> bool:
    """A few letters change their length with their case, and then places in `lower` are not places in `text`."""
    return _SHORT_CHARS < len(text) == len(lower) and bool(rule.hints) and not rule.pattern.startswith("(?s)")


def _lines_with(hints: list[str], text: str) -> list[tuple[int, int]]:
    lines = set()
    for hint in hints:
        end = 0
        while (found := text.find(hint, end)) >= 0:
            end = text.find("\n", found) + 1 or len(text)
            lines.add((text.rfind("\n", 0, found) + 1, end))
    return sorted(lines)
