"""Measures a stop with many open WebSockets, each of which must get a complete closing handshake."""

import asyncio
import selectors
import time
from contextlib import ExitStack

from bench.common import websocket
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError, expect_equal, expect_status
from bench.common.websocket import Opcode

from .idle_connections import expect_no_input
from .lifecycle_times import get_milliseconds_since
from .model import Server
from .server_process import run_server


async def _complete_closing_handshake(connection: Connection) -> None:
    opcode, payload = await websocket.read_frame(connection)
    expect_equal("the last frame", (opcode, payload[:2]), (Opcode.CLOSE, websocket.GOING_AWAY))
    await connection.send(websocket.encode_frame(Opcode.CLOSE, websocket.GOING_AWAY))
    connection.close()


async def measure_stop(server: Server, connection_count: int) -> float:
    """Returns the milliseconds from SIGTERM to the exit."""
    with run_server(server) as process, selectors.DefaultSelector() as selector, ExitStack() as stack:
        connections = []
        for _ in range(connection_count):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                connections.append(stack.enter_context(await Connection.open(process.address)))
                expect_status(await websocket.upgrade(connections[-1]), 101)
        expect_no_input(connections)
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ, connection)

        signal_time = time.perf_counter()
        process.terminate()
        # A task for each connection would make this client, and not the server, the bottleneck.
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while open_count := len(selector.get_map()):
                if not (events := selector.select(TIMEOUT_SECONDS)):
                    raise CheckError(f"{open_count} WebSockets got no close frame within {TIMEOUT_SECONDS} s")
                for key, _ in events:
                    selector.unregister(key.data)
                    await _complete_closing_handshake(key.data)
        process.expect_clean_exit()
        return get_milliseconds_since(signal_time)
