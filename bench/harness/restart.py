"""Measures restarts under `lastcall run`: the latency that they add to requests, and the duration of a handoff."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager

from bench.common import http1
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError, expect_equal
from bench.common.process import run_command, wait_for_process_exit

from .curl import run_curl
from .idle_connections import expect_no_input, open_idle_connections
from .lifecycle_times import get_milliseconds_since
from .model import RunOptions, Sampler, Server
from .server_process import ServerProcess, run_server
from .wrk import WrkLoad

# This pause lets the clients reconnect to each process before it is replaced.
PAUSE_SECONDS = 0.05


def _restart_server(process: ServerProcess) -> None:
    run_command("lastcall", "restart", f"--port={process.port}", timeout_seconds=TIMEOUT_SECONDS)


def _request_pid(process: ServerProcess) -> int:
    return int(run_curl(process.protocol, process.port, "/pid"))


def measure_added_max_latency(server: Server, load: WrkLoad, restart_count: int) -> float:
    """Returns the increase in milliseconds over a run of the same duration with no restart. No request may fail."""
    with run_server(server) as process:
        start_time = time.monotonic()
        with load.start(process, restart_count * TIMEOUT_SECONDS) as restart_run:
            for _ in range(restart_count):
                time.sleep(PAUSE_SECONDS)
                _restart_server(process)
            time.sleep(PAUSE_SECONDS)
            restart_latency_ms = restart_run.stop().max_latency_ms
        with load.start(process, round(time.monotonic() - start_time)) as baseline_run:
            baseline_latency_ms = baseline_run.wait().max_latency_ms
        process.terminate()
        process.expect_clean_exit()
    return restart_latency_ms - baseline_latency_ms


async def _expect_serving_pid(connections: Sequence[Connection], pid: int) -> None:
    async with asyncio.timeout(TIMEOUT_SECONDS):
        for connection in connections:
            expect_equal("the pid", (await http1.send_request(connection, "GET /pid")).body, b"%d" % pid)


def _measure_handoff(process: ServerProcess, connections: Sequence[Connection]) -> float:
    """Returns the milliseconds from the restart command to the exit of the old process. No connection may close."""
    old_pid = _request_pid(process)
    start_time = time.perf_counter()
    _restart_server(process)
    if not wait_for_process_exit(old_pid, TIMEOUT_SECONDS):
        raise CheckError(f"the old process did not exit within {TIMEOUT_SECONDS} s")
    milliseconds = get_milliseconds_since(start_time)
    expect_no_input(connections)
    return milliseconds


def make_handoff_sampler(connection_count: int) -> Sampler:
    """Every round moves the same idle connections, and the last process must then respond on all of them."""

    @contextmanager
    def run_sampler(server: Server, _: RunOptions) -> Iterator[Callable[[], float]]:
        stack = AsyncExitStack()
        with run_server(server) as process, asyncio.Runner() as runner:
            try:
                connections = runner.run(
                    stack.enter_async_context(open_idle_connections(process.address, connection_count))
                )
                yield lambda: _measure_handoff(process, connections)
                runner.run(_expect_serving_pid(connections, _request_pid(process)))
            finally:
                runner.run(stack.aclose())

    return run_sampler
