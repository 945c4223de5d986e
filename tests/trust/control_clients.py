"""Well-behaved clients, which must be served whatever the abusive ones do."""

import asyncio
import time
from typing import Self

from bench.common.connection import Address, Connection
from bench.common.errors import FAILURES, RejectedError, describe_error

from . import transactions
from .constants import IDLE_GRACE_SECONDS

# The timeout is counted in ticks, so that time in which this process was not scheduled does not count.
_TICK_SECONDS = 0.05
_TIMEOUT_TICKS = 100
_RETRY_SECONDS = 0.2


class ControlClient:
    def __init__(
        self, address: Address, transaction: transactions.Transaction, *, keeps_connection: bool = False
    ) -> None:
        self.transaction_count = 0
        self.retry_count = 0
        self.max_seconds = 0.0
        self.error = ""
        self.stop_requested = False
        self._address = address
        self._transaction = transaction
        self._keeps_connection = keeps_connection
        self._connection: Connection | None = None
        self._last_use_time = 0.0

    async def run(self) -> None:
        """Ends at an error, or after one complete transaction that began with `stop_requested` set."""
        try:
            while True:
                is_last = self.stop_requested
                if await self._run_timed_transaction() and is_last:
                    return
                await asyncio.sleep(_TICK_SECONDS)
        except FAILURES as error:
            self.error = f"a control client ({self._transaction.__name__}): {describe_error(error)}"
        finally:
            self._disconnect()

    async def _run_timed_transaction(self) -> bool:
        """Returns false if this process was so late that the service was allowed to close an idle connection."""
        start_time, tick_count = time.monotonic(), 0
        idle_since = self._last_use_time if self._connection else start_time
        task = asyncio.create_task(self._run_with_retries())
        while not (await asyncio.wait([task], timeout=_TICK_SECONDS))[0]:
            if (tick_count := tick_count + 1) == _TIMEOUT_TICKS:
                task.cancel()
                raise TimeoutError
        scheduling_delay = time.monotonic() - idle_since - tick_count * _TICK_SECONDS
        if isinstance(task.exception(), ConnectionError | EOFError) and scheduling_delay >= IDLE_GRACE_SECONDS:
            self._disconnect()
            return False
        task.result()
        self.transaction_count += 1
        self.max_seconds = max(self.max_seconds, time.monotonic() - start_time)
        self._last_use_time = start_time
        return True

    async def _run_with_retries(self) -> None:
        """Under memory pressure, a large or streamed request can get 503 until stalled clients have been dropped."""
        while True:
            self._connection = self._connection or await Connection.open(self._address)
            try:
                await self._transaction(self._connection)
                break
            except RejectedError:
                self.retry_count += 1
                self._disconnect()
                await asyncio.sleep(_RETRY_SECONDS)
        if not self._keeps_connection:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


class ControlClients:
    """Runs during an `async with` block. One client keeps its connection, and the others connect each time."""

    def __init__(self, address: Address) -> None:
        self.clients = [ControlClient(address, transactions.request_plaintext, keeps_connection=True)]
        self.clients += [
            ControlClient(address, transaction)
            for transaction in (
                transactions.request_echo,
                transactions.request_over_http2,
                transactions.read_first_event,
                transactions.run_websocket_session,
            )
        ]

    async def __aenter__(self) -> Self:
        self._tasks = asyncio.gather(*(client.run() for client in self.clients))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def stop(self) -> None:
        for client in self.clients:
            client.stop_requested = True
        await self._tasks
