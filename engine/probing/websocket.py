"""One JSON-RPC conversation over a WebSocket on a Unix socket.

A remote host runs this file as it is, so it keeps to Python 3.6 and its standard library.
"""

import json
import os
import socket
import struct
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from io import BufferedReader

    from agenteye.engine.probing.machine import Message

_MAX_MESSAGE_BYTES = 16 << 20
_TEXT, _CLOSE, _LAST = 1, 8, 0x80
# The key guards against caches on the way, and a Unix socket has none.
_UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def converse(path: str, messages: "list[Message]", seconds: float) -> "list[Message]":
    """The server's own requests, such as for an approval, are never answered."""
    deadline, replies = time.monotonic() + seconds, []
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as stream:
        link.settimeout(seconds)
        link.connect(os.path.realpath(path))
        link.sendall(_UPGRADE)
        if b" 101" not in stream.readline(200):
            raise OSError("it speaks no WebSocket")
        while stream.readline(4096).strip() and time.monotonic() < deadline:
            pass
        for message in messages:
            link.sendall(_frame(_TEXT, json.dumps(message).encode()))
            while "id" in message:
                if time.monotonic() > deadline:
                    raise OSError("it does not answer")
                reply = json.loads(_message(stream))
                if isinstance(reply, dict) and reply.get("id") == message["id"] and "method" not in reply:
                    replies.append(reply)
                    break
        link.sendall(_frame(_CLOSE, b""))
    return replies


def _frame(kind: int, data: bytes) -> bytes:
    """A client must mask what it sends. A mask of zeros leaves it as it is."""
    size = struct.pack("!B", 0x80 | len(data)) if len(data) < 126 else struct.pack("!BH", 0x80 | 126, len(data))
    return bytes([_LAST | kind]) + size + bytes(4) + data


def _message(stream: "BufferedReader") -> bytes:
    data = b""
    while True:
        head, size = _exactly(stream, 2)
        if size >= 126:
            size = int.from_bytes(_exactly(stream, 2 if size == 126 else 8), "big")
        if len(data) + size > _MAX_MESSAGE_BYTES:
            raise OSError("its answer is too long")
        part = _exactly(stream, size)
        if head & 0x0F < _CLOSE:
            data += part
            if head & _LAST:
                return data


def _exactly(stream: "BufferedReader", size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise OSError("it hung up")
    return data


if __name__ == "__main__":
    print(json.dumps(converse(*json.loads(sys.argv[1]))))
