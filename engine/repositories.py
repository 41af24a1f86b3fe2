"""Tells which repository a working folder belongs to."""

import os
import re

from agenteye.engine.model import key_of

_ADDRESS = re.compile(r"^(?:[\w+]+://)?(?:[^/@]*@)?|(?:\.git)?/*$")
_DRIVE = re.compile(r"(?:\\\\\?\\)?([A-Za-z]):(?=[\\/]|$)")
_HOME = re.compile(r"(?i)(?:[A-Z]:)?(?:[\\/](?:root|(?:var/)?home|Users)(?:[\\/][^\\/]+)?)?[\\/]?")
_MAX_POINTER_BYTES = 4096


def repository_key(address: str | None) -> int | None:
    """The same for every spelling of a remote's address, which may hold a password and so is not kept."""
    return key_of(_ADDRESS.sub("", address[:500]).replace(":", "/").lower()) if address else None


def usual_spelling(folder: str) -> str:
    """Of a path from any system: no slash at its end, and on Windows a capital drive letter and backslashes."""
    if drive := _DRIVE.match(folder):
        return f"{drive[1].upper()}:\\" + folder[drive.end() :].replace("/", "\\").strip("\\")
    return folder.rstrip("/") or folder


def is_home(folder: str) -> bool:
    """Or a folder above one. It may be a repository of dotfiles, which is not what the work below it is about."""
    return bool(_HOME.fullmatch(folder)) or folder == os.path.expanduser("~")


def repository_on_disk(folder: str) -> str | None:
    """The main checkout of the repository that holds a folder of this machine, or held it."""
    if not os.path.isabs(folder) or folder.startswith(("//", "\\\\")):  # a log must not make us ask a file server
        return None
    folder = os.path.normpath(folder)
    while not is_home(folder) and folder != (above := os.path.dirname(folder)):
        marker = os.path.join(folder, ".git")
        if os.path.isdir(marker):
            return folder
        if own := _pointer_in(marker):
            # A worktree's own records lie within its repository's. A submodule is a repository by itself.
            records, kind = os.path.split(os.path.dirname(own))
            if kind != "worktrees":
                return folder
            return os.path.dirname(records) if os.path.basename(records).startswith(".") else records
        folder = above
    return None


def _pointer_in(marker: str) -> str | None:
    if not os.path.isfile(marker):
        return None
    try:
        with open(marker, "rb") as file:
            name, _, path = file.readline(_MAX_POINTER_BYTES).decode(errors="replace").strip().partition(": ")
    except OSError:
        return None
    return os.path.normpath(os.path.join(os.path.dirname(marker), path)) if name == "gitdir" else None
