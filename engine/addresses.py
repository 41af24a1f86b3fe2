"""Reads the HOST:PORT of an option that listens."""

import re

from agenteye.engine.errors import UsageError

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:(?:\[(?P<boxed>[\w.%-]*:[\w:.%-]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")


def parse_address(text: str) -> tuple[str, int]:
    """The host and port. A port alone is on loopback, so that nothing is opened to the network by accident."""
    address = _ADDRESS.fullmatch(text.strip())
    if address is None or int(address["port"]) > 65_535:
        raise UsageError(f"cannot read the address {text!r}: try 8000, 127.0.0.1:8000 or [::1]:8000")
    return address["boxed"] or address["host"] or LOOPBACK, int(address["port"])


def format_address(host: str, port: int) -> str:
    """As it stands in a URL."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
