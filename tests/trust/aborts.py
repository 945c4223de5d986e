"""Transactions that each stop at a different point of a request. The caller then closes or resets the connection."""

from bench.common import http1, websocket
from bench.common.connection import Connection
from bench.common.websocket import Opcode

from . import http2
from .transactions import PAYLOAD, Transaction, check_response


async def send_nothing(_: Connection) -> None:
    pass


async def send_partial_head(connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /plaintext")[:-9])


async def send_partial_body(connection: Connection) -> None:
    await connection.send(http1.encode_request("POST /echo", body=PAYLOAD * 8)[:-9])


async def send_partial_upload(connection: Connection) -> None:
    await connection.send(http1.encode_request("POST /upload", http1.CHUNKED) + http1.encode_chunk(PAYLOAD))


async def start_slow_handlers(connection: Connection) -> None:
    await connection.send(http1.encode_request("POST /orders?delay=50") * 2)


async def start_large_response(connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /bytes?n=300000"))
    await http1.read_head(connection)


async def start_download(connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /download?n=1000000000"))
    await http1.read_head(connection)


async def send_invalid_request(connection: Connection) -> None:
    await connection.send(http1.encode_request("POST /echo", http1.CHUNKED, body=PAYLOAD))
    await check_response(connection, 400)


async def start_subscription(connection: Connection) -> None:
    await connection.send(http1.encode_request("GET /news"))
    await http1.read_head(connection)


async def send_partial_message(connection: Connection) -> None:
    await websocket.upgrade(connection)
    await connection.send(websocket.encode_frame(Opcode.BINARY, PAYLOAD)[:-9])


async def open_incomplete_streams(client: http2.Client) -> None:
    """Leaves one stream in each state: uploading, waiting for its handler, and subscribed."""
    (upload,) = await client.open_streams("POST /echo", flags=http2.END_HEADERS)
    await client.send_data(upload, PAYLOAD)
    *_, last_stream = await client.open_streams("POST /orders?delay=50", "GET /events", "GET /news")
    while last_stream.id in client.active_streams and not last_stream.status:
        await client.process_next_frame()


async def start_http2_streams(connection: Connection) -> None:
    await open_incomplete_streams(http2.Client(connection))


ABORTS: tuple[Transaction, ...] = (
    send_nothing,
    send_partial_head,
    send_partial_body,
    send_partial_upload,
    start_slow_handlers,
    start_large_response,
    start_download,
    send_invalid_request,
    start_subscription,
    send_partial_message,
    start_http2_streams,
)
