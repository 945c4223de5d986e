"""Defines each kind of abusive client. Most would need about twice the memory that the service has."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count, islice

from bench.common import http1, websocket
from bench.common.connection import Connection
from bench.common.websocket import Opcode

from . import http2
from .constants import MIB
from .http2 import FrameType
from .load_generator import Abuse, LoadGenerator

MEMORY_LIMIT = 128 * MIB
STREAM_COUNT = 100
HUGE_DOWNLOAD = f"GET /download?n={1 << 40}"
_LARGE_BODY = bytes(15 * MIB)
_PARTIAL_HEAD = http1.encode_request("GET /plaintext", "Padding: ")[:-4]
_CHUNKED_HEAD = http1.encode_request("POST /echo", http1.CHUNKED)
_BODY_HEAD = http1.encode_request("POST /echo", f"Content-Length: {16 * MIB}")

Behavior = Callable[[LoadGenerator, Connection], Awaitable[None]]


def make_sender(*parts: bytes, slow_chunk: bytes = b"") -> Behavior:
    """Returns a behavior that sends `parts`, then repeats `slow_chunk` slowly if it is set, and never reads."""

    async def run_behavior(load: LoadGenerator, connection: Connection) -> None:
        for part in parts:
            await load.send_bulk(connection, part)
        if slow_chunk:
            await load.send_slowly(connection, slow_chunk)

    return run_behavior


def make_websocket_behavior(after_upgrade: Behavior) -> Behavior:
    async def run_behavior(load: LoadGenerator, connection: Connection) -> None:
        if await websocket.upgrade(connection) == 101:
            await after_upgrade(load, connection)

    return run_behavior


def make_flood(prefix: bytes, chunk: bytes, *, reads_responses: bool = True) -> Behavior:
    batch = chunk * max(1, 16384 // len(chunk))

    async def run_behavior(load: LoadGenerator, connection: Connection) -> None:
        await connection.send(prefix)
        await load.send_flood(connection, lambda: batch, reads_responses=reads_responses)

    return run_behavior


def encode_stream_requests(request_line: str) -> bytes:
    return b"".join(http2.encode_headers(stream_id, request_line) for stream_id in range(1, 2 * STREAM_COUNT, 2))


def _encode_large_stream_heads() -> bytes:
    """Returns streams that each have a head of 30 kB, and whose body is never sent."""
    padding = http2.encode_literal("padding", "x" * 15_000)
    return http2.encode_preface() + b"".join(
        http2.encode_headers(stream_id, "POST /echo", 0)
        + http2.encode_frame(FrameType.CONTINUATION, 0, stream_id, padding)
        + http2.encode_frame(FrameType.CONTINUATION, http2.END_HEADERS, stream_id, padding)
        for stream_id in range(1, 2 * STREAM_COUNT, 2)
    )


async def send_large_stream_bodies(load: LoadGenerator, connection: Connection) -> None:
    client = http2.Client(connection)
    for stream in await client.open_streams(*["POST /echo"] * STREAM_COUNT, flags=http2.END_HEADERS):
        await load.send_stream_body(client, stream, MIB)


async def send_slow_stream_bodies(load: LoadGenerator, connection: Connection) -> None:
    """Closes the connection once the service has ended every stream."""
    client = http2.Client(connection)
    streams = await client.open_streams(*["POST /echo"] * STREAM_COUNT, flags=http2.END_HEADERS)
    data_frames = b"".join(http2.encode_frame(FrameType.DATA, 0, stream.id, b"x") for stream in streams)
    sender = asyncio.create_task(load.send_slowly(connection, data_frames))
    try:
        await client.wait_for_streams()
    finally:
        sender.cancel()
    connection.close()


async def subscribe_without_reading(load: LoadGenerator, connection: Connection) -> None:
    """Subscribes, and then publishes an event to every subscriber."""
    await connection.send(http1.encode_request("GET /news"))
    await http1.read_head(connection)
    with await Connection.open(load.address) as publisher:
        await load.send_bulk(publisher, http1.encode_request("POST /news", body=b"x" * 50_000))
        await http1.read_response(publisher)


async def send_request_and_reset(_: LoadGenerator, connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /plaintext"))
    connection.reset()


async def abandon_handlers(load: LoadGenerator, connection: Connection) -> None:
    await load.send_bulk(connection, _SLOW_HANDLERS)
    await connection.read(1)
    connection.reset()


async def send_rapid_resets(load: LoadGenerator, connection: Connection) -> None:
    stream_ids = count(1, 2)

    def encode_batch() -> bytes:
        return b"".join(
            http2.encode_headers(stream_id, "GET /work?delay=100") + http2.encode_cancel(stream_id)
            for stream_id in islice(stream_ids, 200)
        )

    await connection.send(http2.encode_preface())
    await load.send_flood(connection, encode_batch, reads_responses=True)


_SLOW_HEAD = make_sender(_PARTIAL_HEAD, slow_chunk=b"x")
_OPEN_BODY = http2.encode_preface() + http2.encode_headers(1, "POST /echo", http2.END_HEADERS)
_SLOW_HANDLERS = http2.encode_preface() + encode_stream_requests("GET /work?delay=4000")
_NO_WINDOW = http2.encode_preface(window_size=0)

# The service checks a stalled HTTP/2 stream four times per timeout. The connection is then idle, and may stay open.
ABUSES = (
    Abuse("slow-heads", 1000, _SLOW_HEAD, 10),
    Abuse("large-heads", 6000, make_sender(_PARTIAL_HEAD + b"x" * 30_000, slow_chunk=b"x"), 10),
    Abuse("slow-bodies", 500, make_sender(_BODY_HEAD, slow_chunk=b"x"), 30),
    Abuse("large-bodies", 18, make_sender(_BODY_HEAD, _LARGE_BODY), 30),
    Abuse("large-chunks", 18, make_sender(_CHUNKED_HEAD, b"%x\r\n" % len(_LARGE_BODY), _LARGE_BODY), 30),
    Abuse("h2-large-heads", 80, make_sender(_encode_large_stream_heads()), 38, expects_close=False),
    Abuse("h2-slow-bodies", 20, send_slow_stream_bodies, 38),
    Abuse("h2-large-bodies", 3, send_large_stream_bodies, 38, expects_close=False),
    Abuse("h2-abandoned-handlers", 800, abandon_handlers, 4),
    Abuse(
        "ws-large-messages",
        18,
        make_websocket_behavior(make_sender(websocket.encode_frame_header(Opcode.BINARY, 16 * MIB), _LARGE_BODY)),
        90,
    ),
    Abuse("unread-responses", 32, make_sender(http1.encode_request(f"GET /bytes?n={8 * MIB}")), 60),
    Abuse("unread-downloads", 500, make_sender(http1.encode_request(HUGE_DOWNLOAD)), 60),
    Abuse("unread-pipelines", 2000, make_sender(http1.encode_request("GET /bytes?n=16000") * 1500), 60),
    Abuse("unread-events", 100, subscribe_without_reading, 60),
    Abuse(
        "h2-unread-responses", 3, make_sender(http2.encode_preface(), encode_stream_requests(f"GET /bytes?n={MIB}")), 60
    ),
    Abuse(
        "h2-no-window",
        3,
        make_sender(_NO_WINDOW, encode_stream_requests(f"GET /bytes?n={MIB}")),
        38,
        expects_close=False,
    ),
    Abuse(
        "h2-no-window-downloads",
        5,
        make_sender(_NO_WINDOW, encode_stream_requests(HUGE_DOWNLOAD)),
        38,
        expects_close=False,
    ),
    Abuse(
        "ws-unread",
        100,
        make_websocket_behavior(make_sender(*[websocket.encode_frame(Opcode.BINARY, bytes(MIB))] * 4)),
        60,
    ),
    Abuse("connection-flood", 64, send_request_and_reset, expects_close=False),
    Abuse("pipeline-flood", 8, make_flood(b"", http1.encode_request("GET /plaintext")), expects_close=False),
    Abuse("endless-extension", 8, make_flood(_CHUNKED_HEAD + b"1;", b"x")),
    Abuse(
        "extension-flood",
        8,
        make_flood(_CHUNKED_HEAD, http1.encode_chunk(b"x", b";" + b"x" * 1000)),
        expects_close=False,
    ),
    Abuse("h2-reset-flood", 8, send_rapid_resets),
    Abuse("h2-ping-flood", 8, make_flood(http2.encode_preface(), http2.encode_frame(FrameType.PING, payload=bytes(8)))),
    Abuse("h2-settings-flood", 8, make_flood(http2.encode_preface(), http2.encode_frame(FrameType.SETTINGS))),
    Abuse(
        "h2-continuation-flood",
        8,
        make_flood(
            http2.encode_preface() + http2.encode_headers(1, "GET /plaintext", 0),
            http2.encode_frame(FrameType.CONTINUATION, 0, 1),
        ),
    ),
    Abuse(
        "ws-ping-flood",
        8,
        make_websocket_behavior(make_flood(b"", websocket.encode_frame(Opcode.PING))),
        expects_close=False,
    ),
    Abuse(
        "ws-unread-pongs",
        8,
        make_websocket_behavior(
            make_flood(b"", websocket.encode_frame(Opcode.PING, bytes(125)), reads_responses=False)
        ),
        expects_close=False,
    ),
    Abuse("descriptors-idle", 400, make_sender(), 75, descriptor_limit=256),
    Abuse("descriptors-lowered", 400, make_sender(), 75, descriptor_limit=256, lowers_limit_after_start=True),
    Abuse("descriptors-slow-heads", 400, _SLOW_HEAD, 30, descriptor_limit=256),
    Abuse("descriptors-slow-bodies", 400, make_sender(_BODY_HEAD, slow_chunk=b"x"), 60, descriptor_limit=256),
    Abuse("descriptors-lingering", 600, make_sender(b"nonsense\r\n\r\n"), 15, descriptor_limit=256),
    Abuse("descriptors-h2", 400, make_sender(_OPEN_BODY), 80, expects_close=False, descriptor_limit=256),
)
