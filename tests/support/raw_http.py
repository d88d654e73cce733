"""HTTP on a plain socket, for what no client would send or do."""

import json
import socket
import struct
from http.client import HTTPResponse


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def encode_request(path, body, key=None):
    content = json.dumps(body).encode()
    headers = {"Host": "localhost", "Content-Length": len(content)} | bearer(key)
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + content


def receive_until(connection, marker):
    """Returns all that was read, which may go beyond the marker."""
    received = b""
    while marker not in received:
        chunk = connection.recv(65536)
        assert chunk, f"the connection ended before {marker}: {received[-500:]}"
        received += chunk
    return received


def receive_reply(connection):
    """Returns the status and the body."""
    response = HTTPResponse(connection)
    response.begin()
    return response.status, response.read()


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()
