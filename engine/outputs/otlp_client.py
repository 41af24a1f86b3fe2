"""Posts traces over OTLP/HTTP, retrying what the protocol allows."""

import base64
import contextlib
import gzip
import http.client
import random
import re
import time
import zlib
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

from agenteye import __version__
from agenteye.engine.errors import AgenteyeError, UsageError, reason_of
from agenteye.engine.outputs import otlp_settings
from agenteye.engine.timestamps import parse_time

ATTEMPTS = 4
_RETRIED = (429, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60
_MAX_REPLY_BYTES = 1 << 16
_TRACES = "/v1/traces"
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {"gzip": gzip.compress, "deflate": zlib.compress}


class OtlpClient:
    """It connects to the URL's host alone: it uses no proxy and follows no redirect."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[^!-~]", url):
                raise ValueError
            parts.hostname.encode("idna")
            self.host, self.port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            raise UsageError(f"--export-otlp: {url!r} is no HTTP URL: try http://127.0.0.1:4318") from None
        path = parts.path if parts.path.endswith(_TRACES) else parts.path.rstrip("/") + _TRACES
        # Without the credentials that the URL may hold.
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._target = f"{path}?{parts.query}" if parts.query else path
        self._headers = {"Content-Type": "application/x-protobuf", "User-Agent": f"agenteye/{__version__}"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._headers |= otlp_settings.headers()
        if encoding := otlp_settings.compression():
            self._headers["Content-Encoding"] = encoding
        self._compress = _COMPRESSORS.get(encoding or "", bytes)
        timeout = otlp_settings.timeout_seconds()
        self._connection = (
            http.client.HTTPSConnection(self.host, self.port, timeout=timeout, context=otlp_settings.tls())
            if parts.scheme == "https"
            else http.client.HTTPConnection(self.host, self.port, timeout=timeout)
        )

    def post(self, body: bytes) -> bytes:
        """Returns the reply's body, or raises `AgenteyeError` on giving up."""
        body = self._compress(body)
        for attempt in range(1, ATTEMPTS + 1):
            pause = _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.8, 1.2)
            try:
                self._connection.request("POST", self._target, body, self._headers)
                response = self._connection.getresponse()
                reply = response.read(_MAX_REPLY_BYTES)
            except (OSError, http.client.HTTPException) as error:
                failure = reason_of(error)
                self.close()
            else:
                if not response.isclosed():
                    self.close()
                if 200 <= response.status < 300:
                    return reply
                failure = f"HTTP {response.status} {http.client.responses.get(response.status, '')}".strip()
                if response.status not in _RETRIED:
                    break
                pause = max(pause, _asked_pause(response.getheader("Retry-After")))
            if attempt < ATTEMPTS:
                time.sleep(min(pause, _LONGEST_PAUSE_SECONDS))
        raise AgenteyeError(f"{self.name}: {failure}")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.close()


def _asked_pause(header: str | None) -> float:
    if header and re.fullmatch(r"[0-9]{1,9}", header.strip()):
        return float(header)
    return (parse_time(header) or 0) - time.time()
