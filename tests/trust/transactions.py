"""The transactions of a well-behaved client. Each checks every response, and leaves its connection in a valid state."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

from bench.common import http1, websocket
from bench.common.connection import Connection
from bench.common.errors import expect_equal, expect_status
from bench.common.websocket import Opcode

from . import http2

Transaction = Callable[[Connection], Awaitable[None]]

PLAINTEXT_BODY = b"Hello, World!"
PAYLOAD = bytes(range(256)) * 8


async def check_response(connection: Connection, status: int, body: bytes | None = None) -> None:
    response = await http1.read_response(connection)
    expect_status(response.status, status)
    if body is not None:
        expect_equal("the body", response.body, body)


async def request_plaintext(connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /plaintext"))
    await check_response(connection, 200, PLAINTEXT_BODY)


async def request_echo(connection: Connection, payload: bytes = PAYLOAD) -> None:
    await connection.send(http1.encode_request("POST /echo", body=payload))
    await check_response(connection, 200, payload)


async def send_pipeline(connection: Connection) -> None:
    statuses = {"GET /json": 200, "POST /orders?delay=1": 200, "POST /jobs": 202, "GET /none": 404, "GET /bytes": 400}
    await connection.send(b"".join(map(http1.encode_request, statuses)))
    for status in statuses.values():
        await check_response(connection, status)


async def upload_and_download(connection: Connection) -> None:
    await connection.send(
        http1.encode_request("POST /upload", http1.CHUNKED) + http1.encode_chunk(PAYLOAD) * 20 + http1.encode_chunk(b"")
    )
    await check_response(connection, 200, b"%d" % (len(PAYLOAD) * 20))
    await connection.send(http1.encode_request("GET /download?n=300000"))
    await check_response(connection, 200, b"x" * 300_000)


async def request_on_streams(client: http2.Client) -> None:
    (upload,) = await client.open_streams("POST /echo", flags=http2.END_HEADERS)
    await client.send_data(upload, PAYLOAD, http2.END_STREAM)
    streams = [upload, *await client.open_streams("GET /plaintext", "GET /work?delay=1")]
    await client.wait_for_streams()
    for stream, body in zip(streams, (PAYLOAD, PLAINTEXT_BODY, b'{"ok":true}'), strict=True):
        expect_status(stream.status, 200)
        expect_equal(f"the response to {stream.request_line}", (stream.reset_code, stream.body), (None, body))


async def request_over_http2(connection: Connection) -> None:
    await request_on_streams(http2.Client(connection))


async def read_first_event(connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /events"))
    head = await http1.read_head(connection)
    expect_status(head.status, 200)
    async with aclosing(http1.read_body(connection, head)) as chunks:
        expect_equal("whether the first event is a tick", b"tick 1\n" in await anext(chunks, b""), True)


async def echo_message(connection: Connection) -> None:
    await connection.send(websocket.encode_frame(Opcode.BINARY, PAYLOAD))
    expect_equal("the echo", await websocket.read_frame(connection), (Opcode.BINARY, PAYLOAD))


async def run_websocket_session(connection: Connection) -> None:
    expect_status(await websocket.upgrade(connection), 101)
    await echo_message(connection)
    await connection.send(websocket.encode_frame(Opcode.CLOSE, websocket.NORMAL_CLOSURE))
    expect_equal(
        "the reply to a close", await websocket.read_frame(connection), (Opcode.CLOSE, websocket.NORMAL_CLOSURE)
    )


TRANSACTIONS: tuple[Transaction, ...] = (
    request_echo,
    send_pipeline,
    upload_and_download,
    request_over_http2,
    read_first_event,
    run_websocket_session,
)
