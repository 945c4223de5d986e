"""Opens many keep-alive connections, and checks that the server leaves them idle."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

from bench.common import http1
from bench.common.connection import Address, Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError, expect_status

LARGE_CONNECTION_COUNT = 10_000


@asynccontextmanager
async def open_idle_connections(address: Address, count: int) -> AsyncIterator[list[Connection]]:
    """Yields `count` connections, each of which has completed one request."""
    with ExitStack() as stack:
        connections = []
        for _ in range(count):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                connection = stack.enter_context(await Connection.open(address))
                expect_status((await http1.send_request(connection, "GET /plaintext")).status, 200)
            connections.append(connection)
        yield connections


def expect_no_input(connections: Sequence[Connection]) -> None:
    """Raises CheckError unless every connection is open and has nothing to read."""
    if readable_count := sum(connection.is_readable() for connection in connections):
        raise CheckError(f"{readable_count} connections received data or were closed too early")
