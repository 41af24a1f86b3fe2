"""What a tool call reads and writes, as far as its name and arguments tell. In doubt it changes everything."""

import re
import shlex
from typing import Any, NamedTuple

from agenteye.engine.diagnosis.words import leaves
from agenteye.engine.model import Span
from agenteye.engine.parsing.previews import summary_of

EVERYTHING = "**"
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PATH_KEY = re.compile(r"(?i)path|file|dir|folder|^(?:src|dst|dest|destination|output|out)$")
_PATH = re.compile(r"[\w.~*@\[\]()/\\-]*(?:/[\w.*@\[\]()-]*|\w\.[A-Za-z]\w{0,5})")
_SQL_CHANGE = re.compile(r"(?i)\s*(?:insert into|update \S+ set|delete from|(?:create|drop|alter|truncate) table)\b")
_FD_REDIRECT = re.compile(r"\d?>\s*/dev/null|\d>&\d")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SHELLS = _set("bash shell sh exec command terminal cmd powershell")
_READERS = _set("get read fetch list search find grep glob lookup look view show describe count query ls cat load")
_FILE_SEARCHES = _set("grep glob ls")
# Their place in the order is their point, or what they do is out of sight.
_ORDERED = _set(
    "todo todos plan wait sleep poll stdin kill agent task skill ask question think thinking thought thoughts transfer"
    " handoff finish final done click navigate type press scroll screenshot browser computer login logout connect"
    " install build compile deploy commit push migrate restart start stop execute python eval script close"
)
_WRITERS = _set(
    "write edit replace patch create delete remove update set save store put post send insert add append move rename"
    " copy upload mkdir book cancel submit publish pay charge refund apply reserve download ship"
)
_CHANGING_METHODS = _set("post put patch delete")
_CHECKERS = _set("run test tests lint check verify validate")
_READING_PROGRAMS = _set(
    "cat head tail ls find grep egrep rg wc sort uniq cut tr nl tree stat file du df pwd which echo jq diff sed awk"
    " curl date basename dirname realpath true"
)
_READING_GIT = _set("status diff log show blame grep ls-files rev-parse")
_CHANGING_FLAGS = {
    "sed": re.compile(r"-[a-zA-Z]*i|--in-place"),
    "awk": re.compile(r"-i|.*(?:>|system)"),
    "find": re.compile(r"-(?:delete|exec|ok|fprint)"),
    "sort": re.compile(r"-o"),
    "curl": re.compile(r"-[a-zA-Z]*[XdoOFT]|--(?:data|request|output|form|upload|json)"),
}


class Effects(NamedTuple):
    """Both are paths or globs. A tool that works on something other than files has names such as `@order`."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()


def name_parts(name: str) -> list[str]:
    """An MCP server's prefix is left out."""
    return [part.lower() for part in _NAME_PART.findall(name.rpartition("__")[2])]


def keeps_its_place(span: Span) -> bool:
    """Known without reading the arguments."""
    parts = name_parts(span.name or "")
    if span.gate in ("question", "approval") or span.count is not None or parts[-1:] == ["output"]:
        return True
    return not _READERS.intersection(parts[:1]) and not _ORDERED.isdisjoint(parts) and _SHELLS.isdisjoint(parts)


def acts_beyond_files(span: Span) -> bool:
    parts = name_parts(span.name or "")
    return not (span.writes or _READERS.intersection(parts[:1]) or _WRITERS.isdisjoint(parts))


def effects_of(span: Span, arguments: Any) -> Effects:
    parts = name_parts(span.name or "")
    reading = bool(_READERS.intersection(parts[:1]))
    has_command = isinstance(arguments, dict) and ("command" in arguments or "cmd" in arguments)
    if not span.writes and (has_command or (not reading and _SHELLS.intersection(parts))):
        return _of_command(summary_of(arguments, lambda value: value))
    values = [(key, leaf) for key, leaf in leaves(arguments) if not isinstance(leaf, str) or 0 < len(leaf) < 500]
    paths = tuple(
        leaf for key, leaf in values if isinstance(leaf, str) and (_PATH_KEY.search(key) or _PATH.fullmatch(leaf))
    )
    if claimed := (*(span.writes or ()), *(span.paths or ())):
        return Effects(paths, claimed)
    if any(
        _SQL_CHANGE.match(str(leaf)) or (key == "method" and str(leaf).lower() in _CHANGING_METHODS)
        for key, leaf in values
    ):
        return Effects(writes=(EVERYTHING,))
    things = tuple(f"@{part.removesuffix('s')}" for part in parts if part not in _READERS and part not in _WRITERS)
    named = tuple(f"@{re.sub(r'[^a-z0-9]', '', str(leaf).lower())}" for _, leaf in values[:20])
    if not reading and _WRITERS.intersection(parts):
        return Effects(writes=paths or (*things, *named))
    searches_all = not paths and (_FILE_SEARCHES.intersection(parts) or not _CHECKERS.isdisjoint(parts[:1]))
    return Effects((EVERYTHING,) if searches_all or {"test", "tests"} & {*parts} else (*paths, *things, *named))


def _of_command(command: str) -> Effects:
    changing = Effects(writes=(EVERYTHING,))
    if "`" in command or "$(" in command:
        return changing
    lexer = shlex.shlex(_FD_REDIRECT.sub("", command).replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return changing
    program = ""
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token in ("|", "||", "&&", ";"):
            program = ""
        elif token and set(token) <= set("<>&|();"):
            return changing
        elif not program:
            program = token
            if token not in _READING_PROGRAMS and not (token == "git" and following in _READING_GIT):
                return changing
        elif program in _CHANGING_FLAGS and _CHANGING_FLAGS[program].match(token):
            return changing
    return Effects((EVERYTHING, *filter(_PATH.fullmatch, tokens))) if tokens else changing
