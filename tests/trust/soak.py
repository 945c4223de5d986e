"""Runs mixed traffic for a long time, and checks that memory and the descriptor count do not grow."""

import asyncio
import time
from contextlib import ExitStack
from random import Random
from statistics import median

from bench.common import http1, websocket
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, describe_error, expect_equal

from . import http2, transactions
from .aborts import ABORTS, open_incomplete_streams
from .polling import wait_until
from .results import print_result
from .service import Programs, Service, get_loopback_host, run_service

TARGET_CPU_FRACTION = 0.095
SAMPLE_COUNT = 40
# The limit applies between the run's second quarter and its last. Pools and caches fill during the first.
MAX_GROWTH_BYTES = 512 << 10


class PersistentConnections:
    """Connections that stay open for the whole run, to reveal memory that accumulates within one connection."""

    def __init__(self, connections: list[Connection]) -> None:
        self._http1, self._websocket, self._subscription, http2_connection = connections
        self._http2 = http2.Client(http2_connection)

    async def start(self) -> None:
        expect_equal("the status", await websocket.upgrade(self._websocket), 101)
        await self._subscription.send(http1.encode_request("GET /news"))
        self._events = http1.read_body(self._subscription, await http1.read_head(self._subscription))

    async def run_transactions(self) -> None:
        await transactions.send_pipeline(self._http1)
        await transactions.echo_message(self._websocket)
        await transactions.request_on_streams(self._http2)
        await open_incomplete_streams(self._http2)
        for stream in list(self._http2.active_streams.values()):
            await self._http2.cancel(stream)
        await http1.send_request(self._http1, "POST /news", body=b"extra")
        while b"extra" not in (event := await anext(self._events, b"")):
            expect_equal("the data between events", event, b":\n\n")


async def _run_short_connections(service: Service, random: Random) -> int:
    """Runs every transaction and every abort concurrently, each on a new connection. Returns their count."""

    async def run_transaction(transaction: transactions.Transaction, *, reset: bool) -> None:
        with await Connection.open(service.address, has_small_window=transaction in ABORTS) as connection:
            await transaction(connection)
            if reset:
                connection.reset()

    all_transactions = [*transactions.TRANSACTIONS, *ABORTS]
    random.shuffle(all_transactions)
    await asyncio.gather(
        *(run_transaction(transaction, reset=random.random() < 0.5) for transaction in all_transactions)
    )
    return len(all_transactions)


async def _expect_descriptor_count(service: Service, expected: int) -> None:
    await wait_until(lambda: service.count_descriptors() == expected, TIMEOUT_SECONDS)
    expect_equal("the idle descriptor count", service.count_descriptors(), expected)


async def _run_soak(service: Service, seconds: int, random: Random) -> bool:
    def get_cpu_seconds() -> float:
        return time.process_time() + service.get_cpu_nanoseconds() / 1e9

    start_time, initial_cpu_seconds = time.monotonic(), get_cpu_seconds()
    memory_samples: list[int] = []
    connection_count = 0
    with ExitStack() as stack:
        persistent_connections = PersistentConnections(
            [stack.enter_context(await Connection.open(service.address)) for _ in range(4)]
        )
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await persistent_connections.start()
            await persistent_connections.run_transactions()
        descriptor_count = service.count_descriptors()
        while len(memory_samples) < SAMPLE_COUNT:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                connection_count += await _run_short_connections(service, random)
                await persistent_connections.run_transactions()
            await asyncio.sleep(
                start_time + (get_cpu_seconds() - initial_cpu_seconds) / TARGET_CPU_FRACTION - time.monotonic()
            )
            if time.monotonic() - start_time >= seconds * (len(memory_samples) + 1) / SAMPLE_COUNT:
                await _expect_descriptor_count(service, descriptor_count)
                memory_samples.append(service.get_resident_bytes())
    cpu_fraction = (get_cpu_seconds() - initial_cpu_seconds) / (time.monotonic() - start_time)
    service.terminate()
    expect_equal("the exit code", await service.wait_for_exit_code(), 0)
    expect_equal("the list of logged warnings and errors", service.list_warnings_and_errors(), [])

    quarter_medians = [
        int(median(memory_samples[start : start + SAMPLE_COUNT // 4]))
        for start in range(0, SAMPLE_COUNT, SAMPLE_COUNT // 4)
    ]
    finished_count = service.find_records("stopped")[0]["total_finished"]
    growth = quarter_medians[3] - quarter_medians[1]
    return print_result(
        "soak",
        [f"memory grew by {growth >> 10} KiB, over {MAX_GROWTH_BYTES >> 10} KiB"] if growth > MAX_GROWTH_BYTES else [],
        f"{seconds} s, {connection_count:,} connections, {finished_count:,} requests and "
        f"tasks, {cpu_fraction:.1%} of a core; {descriptor_count} descriptors in all {SAMPLE_COUNT} samples; "
        f"memory in each quarter {', '.join(f'{size >> 10:,}' for size in quarter_medians)} KiB",
    )


async def run(programs: Programs, seconds: int, seed: int) -> list[bool]:
    try:
        async with run_service(programs, get_loopback_host(0), {}) as service:
            return [await _run_soak(service, seconds, Random(seed))]
    except FAILURES as error:
        return [print_result("soak", [describe_error(error)], "the run was aborted")]
