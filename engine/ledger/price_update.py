"""Lays a newer genai-prices table over the bundled one. Nothing else in the ledger uses the network."""

import json
import os
import time
from contextlib import suppress
from datetime import date
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import msgspec

from agenteye import __version__
from agenteye.engine.errors import AgenteyeError, reason_of
from agenteye.engine.ledger.price_import import packed, read_providers
from agenteye.engine.ledger.price_table import Table, bundled_table, update_path

PUBLISHED = "https://genai-prices.pydantic.dev/v1/prices"
MAX_BYTES = 32 << 20
_SILENCE_SECONDS, _DEADLINE_SECONDS = 20, 120


def update_prices(place: str) -> int:
    """Returns the number of models. The table in force is replaced only by one that is sound throughout."""
    remote = place.lower().startswith(("http://", "https://"))
    shown = os.path.basename(place) or place
    try:
        if remote:
            parts = urlsplit(place)  # a password or a signed query is not for keeping
            shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        sellers = read_providers(_parsed(_download(place) if remote else _read(place)), f"update from {shown}")
        if not sellers:
            raise ValueError("it prices no model")
    except (OSError, ValueError, HTTPException, RecursionError) as error:
        raise AgenteyeError(f"{shown if remote else place}: {_why(error)}. The prices are as they were") from None
    packs = {name: packed(*seller) for name, seller in sellers.items()}
    _store(Table(date.today().isoformat(), f"update from {shown}", packs, bundled_table().date))
    return sum(len(models) for _, models in sellers.values())


def drop_update() -> bool:
    """False if there was none."""
    with suppress(FileNotFoundError):
        os.remove(update_path())
        return True
    return False


def _why(error: BaseException) -> str:
    if isinstance(error, HTTPError):
        return f"the server answered {error.code}"
    if isinstance(error, URLError):
        return reason_of(error.reason) if isinstance(error.reason, OSError) else str(error.reason)
    if isinstance(error, HTTPException):
        return "no whole answer came from that address"
    if isinstance(error, OSError):
        return reason_of(error)
    return f"no genai-prices table: {'it is nested too deeply' if isinstance(error, RecursionError) else error}"


def _read(path: str) -> bytes:
    with open(os.path.expanduser(path), "rb") as file:
        return file.read(MAX_BYTES + 1)


def _download(url: str) -> bytes:
    data, deadline = bytearray(), time.monotonic() + _DEADLINE_SECONDS
    with urlopen(Request(url, headers={"User-Agent": f"agenteye/{__version__}"}), timeout=_SILENCE_SECONDS) as answer:
        while len(data) <= MAX_BYTES and (piece := answer.read1(1 << 20)):
            data += piece
            if time.monotonic() > deadline:
                raise TimeoutError(f"it took over {_DEADLINE_SECONDS} seconds")
    return bytes(data)


def _parsed(data: bytes) -> object:
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
    try:
        return json.loads(data)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def _store(table: Table) -> None:
    path = update_path()
    draft = f"{path}.{os.getpid()}"
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(draft, "wb") as file:
            file.write(msgspec.json.encode(table))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            os.remove(draft)
        raise AgenteyeError(f"{path}: {reason_of(error)}. The prices are as they were") from None
