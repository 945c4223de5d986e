"""Checks that keep-alive connections move from process to process under `lastcall run`, and that none is closed."""

import asyncio
import itertools
import signal
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from bench.common import http1
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, CheckError, describe_error, expect_equal, expect_status
from bench.common.process import raise_descriptor_limit

from .results import print_result
from .service import Programs, Record, Service, get_loopback_host, run_service

_PROCESS_COUNT = 100
_IDLE_CONNECTION_COUNT = 10_000
_MAX_HANDOFF_MILLISECONDS = 500
_RESTARTS_UNDER_LOAD = 30
_PIPELINE_DEPTHS = (1, 1, 1, 1, 3, 20, 200)

Scenario = Callable[[Service], Awaitable[str]]


async def _restart(service: Service) -> Record:
    """Returns the stop report of the process that has been replaced."""
    report_count = len(service.find_records("stopped"))
    service.send_signal(signal.SIGHUP)
    await service.wait_for_records("stopped", report_count + 1)
    report = service.find_records("stopped")[-1]
    expect_equal("the exit code of the old process", report["exit_code"], 0)
    return report


async def _read_body(connection: Connection) -> bytes:
    async with asyncio.timeout(TIMEOUT_SECONDS):
        response = await http1.read_response(connection)
    expect_status(response.status, 200)
    expect_equal("the Connection header", response.headers.get("connection"), None)
    return response.body


async def _request_pid(connection: Connection) -> bytes:
    await connection.send(http1.encode_request("GET /pid"))
    return await _read_body(connection)


async def _serve_one_connection_by_many_processes(service: Service) -> str:
    with await Connection.open(service.address) as connection:
        pids = {await _request_pid(connection)}
        for _ in range(_PROCESS_COUNT - 1):
            await _restart(service)
            pids.add(await _request_pid(connection))
    expect_equal("the number of processes", len(pids), _PROCESS_COUNT)
    return f"{len(pids)} processes"


async def _move_idle_connections(service: Service) -> str:
    with ExitStack() as stack:
        connections = []
        for _ in range(_IDLE_CONNECTION_COUNT):
            connections.append(stack.enter_context(await Connection.open(service.address)))
            old_pid = await _request_pid(connections[-1])
        milliseconds = (await _restart(service))["last_call_ms"]
        pids = {await _request_pid(connection) for connection in connections}
    expect_equal("the number of serving processes", len(pids - {old_pid}), 1)
    if old_pid in pids or milliseconds >= _MAX_HANDOFF_MILLISECONDS:
        raise CheckError(f"the handoff took {milliseconds} ms, and the limit is {_MAX_HANDOFF_MILLISECONDS} ms")
    return f"{len(connections)} connections in {milliseconds} ms"


async def _send_pipelined_requests(service: Service, depth: int, has_finished: asyncio.Event) -> int:
    """Keeps `depth` numbered requests outstanding, and returns the number of responses."""
    with await Connection.open(service.address) as connection:
        sent_count = 0
        for received_count in itertools.count():
            while sent_count < received_count + depth and not has_finished.is_set():
                await connection.send(http1.encode_request("POST /echo", body=b"%d" % sent_count))
                sent_count += 1
            if received_count == sent_count:
                break
            expect_equal("the response", await _read_body(connection), b"%d" % received_count)
            await asyncio.sleep(0)
    return sent_count


async def _move_busy_connections(service: Service) -> str:
    has_finished = asyncio.Event()

    async def restart_repeatedly() -> int:
        try:
            for _ in range(_RESTARTS_UNDER_LOAD):
                await _restart(service)
        finally:
            has_finished.set()
        return 0

    clients = (_send_pipelined_requests(service, depth, has_finished) for depth in _PIPELINE_DEPTHS)
    response_count = sum(await asyncio.gather(restart_repeatedly(), *clients))
    await _restart(service)
    finished_count = sum(report["total_finished"] for report in service.find_records("stopped"))
    expect_equal("the sum of total_finished", finished_count, response_count)
    return f"{response_count} responses in order across {_RESTARTS_UNDER_LOAD} restarts"


async def _run_scenario(scenario: Scenario, programs: Programs) -> bool:
    errors, summary = [], ""
    wrapper = [programs.command, "run", "--"]
    try:
        async with run_service(programs, get_loopback_host(0), {}, wrapper, is_supervised=True) as service:
            summary = await scenario(service)
            service.send_signal(signal.SIGTERM)
            expect_equal("the exit code", await service.wait_for_exit_code(), 0)
    except FAILURES as error:
        errors.append(describe_error(error))
    return print_result(scenario.__name__.strip("_").replace("_", " "), errors, summary)


async def run(programs: Programs) -> list[bool]:
    # The service reserves 1,024 descriptors, and a few more are open in each process.
    raise_descriptor_limit(_IDLE_CONNECTION_COUNT + 2000)
    scenarios = (_serve_one_connection_by_many_processes, _move_idle_connections, _move_busy_connections)
    return [await _run_scenario(scenario, programs) for scenario in scenarios]
