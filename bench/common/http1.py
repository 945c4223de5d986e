"""Encodes HTTP/1.1 requests and reads responses."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass

from .connection import Connection

CLOSE = "Connection: close"
CHUNKED = "Transfer-Encoding: chunked"


@dataclass
class Response:
    status: int
    headers: dict[str, str]
    body: bytes = b""

    @property
    def closes_connection(self) -> bool:
        return self.headers.get("connection") == "close"


def encode_request(request_line: str, *headers: str, body: bytes = b"") -> bytes:
    """`request_line` is the method and the target, as in "GET /plaintext"."""
    length = [f"Content-Length: {len(body)}"] if body else []
    return "\r\n".join([f"{request_line} HTTP/1.1", "Host: demo", *headers, *length, "", ""]).encode() + body


def encode_chunk(data: bytes, extension: bytes = b"") -> bytes:
    return b"%x%b\r\n%b\r\n" % (len(data), extension, data)


async def read_head(connection: Connection) -> Response:
    status_line, *lines = (await connection.read_until(b"\r\n\r\n")).decode().split("\r\n")
    headers = (line.partition(": ") for line in lines)
    return Response(int(status_line.split()[1]), {name.lower(): value for name, _, value in headers})


async def read_body(connection: Connection, head: Response) -> AsyncGenerator[bytes, None]:
    if "transfer-encoding" not in head.headers:
        yield await connection.read(int(head.headers.get("content-length", 0)))
        return
    while size := int(await connection.read_until(b"\r\n"), 16):
        yield (await connection.read(size + 2))[:size]
    await connection.read_until(b"\r\n")


async def read_response(connection: Connection) -> Response:
    response = await read_head(connection)
    response.body = b"".join([chunk async for chunk in read_body(connection, response)])
    return response


async def send_request(connection: Connection, request_line: str, *headers: str, body: bytes = b"") -> Response:
    await connection.send(encode_request(request_line, *headers, body=body))
    return await read_response(connection)
