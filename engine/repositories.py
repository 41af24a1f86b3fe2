"""Tells which repository a working folder belongs to."""

import re

from agenteye.engine.model import key_of

_ADDRESS = re.compile(r"^(?:[\w+]+://)?(?:[^/@]*@)?|(?:\.git)?/*$")


def repository_key(address: str | None) -> int | None:
    """The same for every spelling of a remote's address, which may hold a password and so is not kept."""
    return key_of(_ADDRESS.sub("", address[:500]).replace(":", "/").lower()) if address else None
