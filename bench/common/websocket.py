"""Encodes and reads WebSocket frames, and upgrades a connection to the demo's /ws."""

from enum import IntEnum

from . import http1
from .connection import Connection

NORMAL_CLOSURE = (1000).to_bytes(2)
GOING_AWAY = (1001).to_bytes(2)
_UPGRADE_REQUEST = http1.encode_request(
    "GET /ws",
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
)


class Opcode(IntEnum):
    BINARY = 2
    CLOSE = 8
    PING = 9
    PONG = 10


def encode_frame_header(opcode: Opcode, size: int) -> bytes:
    """The masking key is zero, so the payload needs no transformation."""
    length_code, extended_length_size = (size, 0) if size < 126 else (126, 2) if size < 65536 else (127, 8)
    return (
        bytes([0x80 | opcode, 0x80 | length_code])
        + (size.to_bytes(extended_length_size) if extended_length_size else b"")
        + bytes(4)
    )


def encode_frame(opcode: Opcode, payload: bytes = b"") -> bytes:
    return encode_frame_header(opcode, len(payload)) + payload


async def upgrade(connection: Connection) -> int:
    """Sends the upgrade request, and returns the response's status."""
    await connection.send(_UPGRADE_REQUEST)
    return (await http1.read_response(connection)).status


async def read_frame(connection: Connection) -> tuple[Opcode, bytes]:
    """Returns the next frame that is not a ping, and replies to each ping with a pong."""
    while True:
        first_byte, size = await connection.read(2)
        if size >= 126:
            size = int.from_bytes(await connection.read(2 if size == 126 else 8))
        opcode, payload = Opcode(first_byte % 16), await connection.read(size)
        if opcode != Opcode.PING:
            return opcode, payload
        await connection.send(encode_frame(Opcode.PONG, payload))
