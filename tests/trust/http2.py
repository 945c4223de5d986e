"""Encodes HTTP/2 frames, and provides a conforming client that connects with prior knowledge."""

import struct
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count

from bench.common.connection import Connection
from bench.common.errors import expect_equal

END_STREAM = ACK = 1
END_HEADERS = 4
MAX_FRAME_SIZE = 16384
MAX_WINDOW_SIZE = 2**31 - 1
_DEFAULT_WINDOW_SIZE = 65535
_HEADER_TABLE_SIZE, _INITIAL_WINDOW_SIZE = 1, 4
_CANCEL = 8

# From RFC 7541: the statuses of the static table, and the Huffman codes of the digits.
_INDEXED_STATUSES = dict(enumerate((200, 204, 206, 304, 400, 404, 500), start=0x88))
_HUFFMAN_DIGITS = {f"{digit:05b}" if digit < 3 else f"{digit + 22:06b}": str(digit) for digit in range(10)}


class RefusedStreamError(ConnectionAbortedError):
    """A GOAWAY frame stated that some open streams were not processed."""


class FrameType(IntEnum):
    DATA = 0
    HEADERS = 1
    RST_STREAM = 3
    SETTINGS = 4
    PING = 6
    GOAWAY = 7
    WINDOW_UPDATE = 8
    CONTINUATION = 9


def encode_frame(frame_type: FrameType, flags: int = 0, stream_id: int = 0, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + struct.pack("!BBI", frame_type, flags, stream_id) + payload


def encode_preface(window_size: int = MAX_WINDOW_SIZE) -> bytes:
    """Disables the dynamic table, so that each status decodes independently. `window_size` applies to each stream."""
    settings = struct.pack("!HIHI", _HEADER_TABLE_SIZE, 0, _INITIAL_WINDOW_SIZE, window_size)
    window_update = encode_frame(FrameType.WINDOW_UPDATE, payload=(MAX_WINDOW_SIZE - _DEFAULT_WINDOW_SIZE).to_bytes(4))
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + encode_frame(FrameType.SETTINGS, payload=settings) + window_update


def _encode_string(value: str) -> bytes:
    size, remainder = len(value), len(value) - 127
    if size < 127:
        return bytes([size]) + value.encode()
    return bytes([127, remainder % 128 + 128, remainder // 128]) + value.encode()


def encode_literal(name: str, value: str) -> bytes:
    return b"\0" + _encode_string(name) + _encode_string(value)


def encode_headers(stream_id: int, request_line: str, flags: int = END_HEADERS | END_STREAM) -> bytes:
    """`request_line` is the method and the target."""
    method, target = request_line.split()
    fields = {":method": method, ":scheme": "http", ":authority": "demo", ":path": target}
    return encode_frame(
        FrameType.HEADERS, flags, stream_id, b"".join(encode_literal(*header) for header in fields.items())
    )


def encode_cancel(stream_id: int) -> bytes:
    return encode_frame(FrameType.RST_STREAM, 0, stream_id, _CANCEL.to_bytes(4))


def _decode_status(block: bytes) -> int:
    block = block.lstrip(b"\x20")  # Skips a dynamic table size update to zero.
    if block[0] in _INDEXED_STATUSES:
        return _INDEXED_STATUSES[block[0]]
    value = block[2 : 2 + block[1] % 128]
    if block[1] < 128:
        return int(value)
    digits = code = ""
    for bit in "".join(f"{byte:08b}" for byte in value):
        code += bit
        if code in _HUFFMAN_DIGITS:
            digits, code = digits + _HUFFMAN_DIGITS[code], ""
    return int(digits)


@dataclass
class Stream:
    id: int
    request_line: str
    status: int = 0
    body: bytearray = field(default_factory=bytearray)
    reset_code: int | None = None
    # The send window, relative to the initial window size.
    send_credit: int = 0


class Client:
    """Has no background task: `process_next_frame` reads one frame, and sends the reply that the protocol requires."""

    def __init__(self, connection: Connection, window_size: int = MAX_WINDOW_SIZE) -> None:
        self.connection = connection
        self.active_streams: dict[int, Stream] = {}
        self.received_goaway = False
        self._unsent_preface = encode_preface(window_size)
        self._stream_ids = count(1, 2)
        self._initial_window = self._send_credit = _DEFAULT_WINDOW_SIZE

    async def open_streams(self, *request_lines: str, flags: int = END_HEADERS | END_STREAM) -> list[Stream]:
        """Opens a stream for each of `request_lines`, in one write."""
        streams = [Stream(next(self._stream_ids), request_line) for request_line in request_lines]
        self.active_streams |= {stream.id: stream for stream in streams}
        data, self._unsent_preface = self._unsent_preface, b""
        await self.connection.send(
            data + b"".join(encode_headers(stream.id, stream.request_line, flags) for stream in streams)
        )
        return streams

    async def send_data(self, stream: Stream, data: bytes, flags: int = 0) -> None:
        """Sends one frame when the windows allow it, unless the server has ended the stream."""
        while stream.id in self.active_streams and self._get_send_window(stream) < len(data):
            await self.process_next_frame()
        if stream.id in self.active_streams:
            self._send_credit -= len(data)
            stream.send_credit -= len(data)
            await self.connection.send(encode_frame(FrameType.DATA, flags, stream.id, data))

    async def cancel(self, stream: Stream) -> None:
        if self.active_streams.pop(stream.id, None):
            await self.connection.send(encode_cancel(stream.id))

    async def wait_for_streams(self) -> None:
        while self.active_streams:
            await self.process_next_frame()

    async def process_next_frame(self) -> None:
        frame_header = await self.connection.read(9)
        frame_type, flags, stream_id = struct.unpack("!BBI", frame_header[3:])
        payload = await self.connection.read(int.from_bytes(frame_header[:3]))
        if stream_id == 0:
            await self._on_connection_frame(frame_type, flags, payload)
        elif stream := self.active_streams.get(stream_id):
            self._on_stream_frame(stream, frame_type, flags, payload)

    def _get_send_window(self, stream: Stream) -> int:
        return min(self._send_credit, self._initial_window + stream.send_credit)

    async def _on_connection_frame(self, frame_type: int, flags: int, payload: bytes) -> None:
        if frame_type == FrameType.SETTINGS and not flags & ACK:
            settings = dict(struct.iter_unpack("!HI", payload))
            self._initial_window = settings.get(_INITIAL_WINDOW_SIZE, self._initial_window)
            await self.connection.send(encode_frame(FrameType.SETTINGS, ACK))
        elif frame_type == FrameType.PING and not flags & ACK:
            await self.connection.send(encode_frame(FrameType.PING, ACK, payload=payload))
        elif frame_type == FrameType.WINDOW_UPDATE:
            self._send_credit += int.from_bytes(payload)
        elif frame_type == FrameType.GOAWAY:
            self.received_goaway = True
            last_stream_id, code = struct.unpack("!II", payload[:8])
            expect_equal("the error code of a GOAWAY", code, 0)
            if refused_ids := [stream_id for stream_id in self.active_streams if stream_id > last_stream_id]:
                raise RefusedStreamError(f"a GOAWAY refused {len(refused_ids)} streams")

    def _on_stream_frame(self, stream: Stream, frame_type: int, flags: int, payload: bytes) -> None:
        if frame_type == FrameType.HEADERS:
            stream.status = _decode_status(payload)
        elif frame_type == FrameType.DATA:
            stream.body += payload
        elif frame_type == FrameType.WINDOW_UPDATE:
            stream.send_credit += int.from_bytes(payload)
        elif frame_type == FrameType.RST_STREAM:
            stream.reset_code = int.from_bytes(payload)
        if frame_type == FrameType.RST_STREAM or (
            frame_type in (FrameType.HEADERS, FrameType.DATA) and flags & END_STREAM
        ):
            del self.active_streams[stream.id]
