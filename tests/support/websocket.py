"""The server's side of a WebSocket that carries JSON, as Codex uses for OpenAI's own service."""

import base64
import hashlib
import json
import struct

_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_TEXT, _FINAL = 0x1, 0x80


def accept(handler):
    digest = hashlib.sha1((handler.headers["sec-websocket-key"] + _GUID).encode()).digest()
    handler.send_response(101)
    handler.send_header("upgrade", "websocket")
    handler.send_header("connection", "upgrade")
    handler.send_header("sec-websocket-accept", base64.b64encode(digest).decode())
    handler.end_headers()
    handler.close_connection = True


def messages_from(stream):
    """Until anything but a whole text arrives, such as the client's goodbye."""
    while (head := stream.read(2))[:1] == bytes([_FINAL | _TEXT]):
        length = head[1] & 0x7F
        if length >= 126:
            length = int.from_bytes(stream.read(2 if length == 126 else 8))
        mask = int.from_bytes((stream.read(4) * length)[:length])
        yield json.loads((int.from_bytes(stream.read(length)) ^ mask).to_bytes(length))


def framed(message):
    body = json.dumps(message).encode()
    if len(body) < 126:
        return struct.pack("!BB", _FINAL | _TEXT, len(body)) + body
    return struct.pack("!BBH", _FINAL | _TEXT, 126, len(body)) + body
