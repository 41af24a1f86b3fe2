"""Writes what the screen exports to the current folder."""

import os
import re
from collections.abc import Iterable


def save(kind: str, name: str, extension: str, pieces: Iterable[bytes]) -> str:
    """Never over an existing file. Returns its name."""
    stem = f"{kind}-" + (re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "run")
    path, number = f"{stem}.{extension}", 1
    while os.path.lexists(path):
        number += 1
        path = f"{stem}-{number}.{extension}"
    with open(path, "xb") as file:
        file.writelines(pieces)
    return path
