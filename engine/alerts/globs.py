"""Whether some path could match both of two globs."""

import posixpath
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

MAX_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_ATOM = re.compile(r"\*+|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)


@lru_cache(4096)
def overlap(one: str, other: str) -> bool:
    """`**` spans folders, and a claim on a plain path covers what is below it."""
    pairs = ((left, right) for left in _variants(one) for right in _variants(other))
    return any(_intersect(left, right, "**", _names_overlap) for left, right in pairs)


def _variants(pattern: str) -> list[list[str]]:
    pending = [pattern.replace("\\", "/")]
    variants: list[list[str]] = []
    while pending and len(variants) < MAX_ALTERNATIVES:
        text = pending.pop()
        if braces := _BRACES.search(text):
            pending += [text[: braces.start()] + choice + text[braces.end() :] for choice in braces[1].split(",")]
            continue
        parts = [part for part in posixpath.normpath(text).split("/") if part != "."]
        plain = not parts or not re.search(r"[*?\[]|.\.\w+$", parts[-1])
        variants.append([*parts, "**"] if plain or text.endswith("/") else parts)
    return variants


def _names_overlap(one: str, other: str) -> bool:
    left, right = (["*" if atom[0] == "*" else atom for atom in _ATOM.findall(name)] for name in (one, other))
    return _intersect(left, right, "*", _characters_overlap)


def _characters_overlap(one: str, other: str) -> bool:
    """Each is a character, `?` or a class. If two classes meet, they do so at or beside a character they name."""
    one, other = (atom.replace("[^", "[!", 1) for atom in (one, other))
    codes = {code for character in one + other + "a" for code in range(ord(character) - 1, ord(character) + 2)}
    return any(fnmatchcase(chr(code), one) and fnmatchcase(chr(code), other) for code in codes if 0 < code < 0x110000)


def _intersect(left: Sequence[str], right: Sequence[str], star: str, meet: Callable[[str, str], bool]) -> bool:
    """Walks both patterns at once; `star` takes any number of the other's items."""
    pending, seen = [(0, 0)], set()
    while pending:
        i, j = position = pending.pop()
        if position in seen:
            continue
        seen.add(position)
        mine, theirs = left[i] if i < len(left) else None, right[j] if j < len(right) else None
        if mine is None and theirs is None:
            return True
        if star in (mine, theirs):
            pending += [step for step, item in (((i + 1, j), mine), ((i, j + 1), theirs)) if item is not None]
        elif mine is not None and theirs is not None and meet(mine, theirs):
            pending.append((i + 1, j + 1))
    return False
