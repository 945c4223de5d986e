"""Measures the duration of a start or a stop, in milliseconds. Each stop must end with exit code 0."""

import asyncio
import time
from contextlib import suppress

from bench.common import http1
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, CheckError, expect_status

from .idle_connections import expect_no_input, open_idle_connections
from .model import Server
from .server_process import run_server, start_server

# This exceeds the time for which a drain keeps a recently used connection open.
LONG_IDLE_SECONDS = 1.0


def get_milliseconds_since(start_time: float) -> float:
    """`start_time` is a value of `time.perf_counter`."""
    return (time.perf_counter() - start_time) * 1000


async def measure_start(server: Server) -> float:
    """Returns the time from starting the process to its first response."""
    start_time = time.perf_counter()
    with start_server(server) as process:
        while time.perf_counter() - start_time < TIMEOUT_SECONDS:
            with suppress(*FAILURES):
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    with await Connection.open(process.address) as connection:
                        expect_status((await http1.send_request(connection, "GET /plaintext")).status, 200)
                        return get_milliseconds_since(start_time)
        raise CheckError(f"{server.name} sent no response within {TIMEOUT_SECONDS} s")


async def measure_exit_after_last_client(server: Server, connection_count: int, delay_ms: int) -> float:
    """Returns the time from the last client's close to the exit. Each client has a request in flight at SIGTERM."""
    with run_server(server) as process:
        async with open_idle_connections(process.address, connection_count) as connections:
            for connection in connections:
                await connection.send(http1.encode_request(f"GET /work?delay={delay_ms}"))
            await asyncio.sleep(delay_ms / 4000)  # The handlers start during this quarter of their delay.
            expect_no_input(connections)
            process.terminate()
            async with asyncio.timeout(TIMEOUT_SECONDS):
                for connection in connections:
                    expect_status((await http1.read_response(connection)).status, 200)
                    close_time = time.perf_counter()
                    connection.close()
            process.expect_clean_exit()
            return get_milliseconds_since(close_time)


async def measure_stop_with_idle_clients(server: Server, connection_count: int) -> float:
    """Returns the time from SIGTERM to the exit, with clients that neither send nor close."""
    with run_server(server) as process:
        async with open_idle_connections(process.address, connection_count) as connections:
            await asyncio.sleep(LONG_IDLE_SECONDS)
            expect_no_input(connections)
            signal_time = time.perf_counter()
            process.terminate()
            process.expect_clean_exit()
            return get_milliseconds_since(signal_time)
