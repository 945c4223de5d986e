"""Runs many clients that all perform the same abuse."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn, Self

from bench.common.connection import Address, Connection
from bench.common.errors import FAILURES

from . import http2

# These limits apply to all the connections of one flood together.
MAX_FLOOD_BYTES = 2 << 30
MAX_CONNECTION_COUNT = 20_000
_STALL_SECONDS = 0.3
_CHUNK_SIZE = 256 << 10


@dataclass(frozen=True)
class Abuse:
    name: str
    client_count: int
    behavior: Callable[["LoadGenerator", Connection], Awaitable[None]]
    # The maximum time for which default settings let a client hold memory. It is None for a flood, whose clients
    # reconnect when they are disconnected.
    timeout_seconds: int | None = None
    # If true, the service must close every connection by the timeout, or at least one connection of a flood.
    expects_close: bool = True
    # The service's RLIMIT_NOFILE. It is set before the start, or afterwards so that `accept` itself fails.
    descriptor_limit: int | None = None
    lowers_limit_after_start: bool = False


class LoadGenerator:
    """Runs during an `async with` block, which is entered once the service stops reading. Clients stay connected."""

    def __init__(self, abuse: Abuse, address: Address) -> None:
        self.address = address
        self.connection_count = 0
        self.closed_by_service_count = 0
        self.bytes_sent = 0
        self._abuse = abuse
        self._last_progress_time = time.monotonic()
        self._clients: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        try:
            for index in range(self._abuse.client_count):
                self._clients.append(asyncio.create_task(self._run_client()))
                if index % 16 == 15:
                    await asyncio.sleep(0)  # The control clients share this loop.
            self._last_progress_time = time.monotonic()
            while time.monotonic() - self._last_progress_time < _STALL_SECONDS:
                await asyncio.sleep(0.05)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for client in self._clients:
            client.cancel()
        for outcome in await asyncio.gather(*self._clients, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def send_bulk(self, connection: Connection, data: bytes) -> None:
        """Sends `data` as fast as the service reads it."""
        for start in range(0, len(data), _CHUNK_SIZE):
            await connection.send(chunk := data[start : start + _CHUNK_SIZE])
            await self._record_progress(len(chunk))

    async def send_stream_body(self, client: http2.Client, stream: http2.Stream, size: int) -> None:
        for _ in range(size // http2.MAX_FRAME_SIZE):
            if stream.id in client.active_streams:
                await client.send_data(stream, bytes(http2.MAX_FRAME_SIZE))
                await self._record_progress(http2.MAX_FRAME_SIZE)

    async def send_slowly(self, connection: Connection, chunk: bytes) -> NoReturn:
        """Sends `chunk` every 2 s, which is often enough to reset a timeout that only requires progress."""
        while True:
            await asyncio.sleep(2)
            await connection.send(chunk)

    async def send_flood(
        self, connection: Connection, encode_batch: Callable[[], bytes], *, reads_responses: bool
    ) -> None:
        async def discard_input() -> None:
            with suppress(OSError):
                await connection.discard_until_eof()

        reader = asyncio.create_task(discard_input() if reads_responses else asyncio.Event().wait())
        try:
            while self.bytes_sent < MAX_FLOOD_BYTES and not reader.done():
                await connection.send(data := encode_batch())
                self.bytes_sent += len(data)
                await asyncio.sleep(0)
            if reader.done():
                raise EOFError
        finally:
            reader.cancel()

    async def _record_progress(self, size: int) -> None:
        self.bytes_sent += size
        await asyncio.sleep(0)
        self._last_progress_time = time.monotonic()

    async def _run_client(self) -> None:
        is_flood = self._abuse.timeout_seconds is None
        with suppress(ConnectionError):
            while self.connection_count < MAX_CONNECTION_COUNT and self.bytes_sent < MAX_FLOOD_BYTES:
                with await Connection.open(self.address, has_small_window=not is_flood) as connection:
                    self.connection_count += 1
                    try:
                        await self._abuse.behavior(self, connection)
                    except FAILURES:
                        self.closed_by_service_count += 1
                    if not is_flood:
                        await asyncio.Event().wait()
                await asyncio.sleep(0)
