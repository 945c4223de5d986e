"""Restarts two chained services under load. No request may fail, and each call must run exactly once."""

import asyncio
import itertools
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from bench.common import http1
from bench.common.connection import Address, Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, CheckError, describe_error

from .results import print_result
from .service import Programs, Service, get_loopback_host, run_service

_CLIENT_COUNT = 16
_MAX_RESTART_PAUSE_SECONDS = 0.1
# The clients pause, so that the front service has idle pooled connections when the back service retires.
_MAX_CLIENT_PAUSE_SECONDS = 0.02


@dataclass
class _Load:
    address: Address
    ids: Iterator[int] = field(default_factory=itertools.count)
    completed_ids: set[int] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)
    is_stopping: bool = False

    async def run_client(self) -> None:
        while not self.is_stopping:
            try:
                with await Connection.open(self.address) as connection:
                    await self._send_requests(connection)
            except FAILURES as error:
                self.errors.append(describe_error(error))
                await asyncio.sleep(_MAX_CLIENT_PAUSE_SECONDS)

    async def _send_requests(self, connection: Connection) -> None:
        while not self.is_stopping:
            call_id = next(self.ids)
            async with asyncio.timeout(TIMEOUT_SECONDS):
                response = await http1.send_request(connection, f"POST /calls/{call_id}")
            if (response.status, response.body) != (200, b"%d" % call_id):
                raise CheckError(f"request {call_id} got status {response.status} and body {response.body!r}")
            self.completed_ids.add(call_id)
            if response.closes_connection:
                return
            await asyncio.sleep(random.uniform(0, _MAX_CLIENT_PAUSE_SECONDS))


async def _restart_repeatedly(service: Service, restart_count: int) -> None:
    for generation in range(2, restart_count + 2):
        await asyncio.sleep(random.uniform(0, _MAX_RESTART_PAUSE_SECONDS))
        service.send_signal(signal.SIGHUP)
        await service.wait_for_records("took over", generation)


async def _stop_and_list_errors(service: Service, journal: Path, load: _Load, restart_count: int) -> list[str]:
    service.terminate()
    errors = []
    if exit_code := await service.wait_for_exit_code():
        errors.append(f"the supervisor exited with code {exit_code}")
    reports = service.find_records("stopped")
    if len(reports) != restart_count + 1:
        errors.append(f"{len(reports)} reports after {restart_count} restarts")
    errors += [f"a process reported {report}" for report in reports if report["exit_code"]]
    lines = journal.read_text().splitlines()
    run_counts = Counter(int(line.split()[1]) for line in lines if line.startswith("call "))
    ids = sorted(load.completed_ids | run_counts.keys())
    return errors + [f"call {call_id} ran {run_counts[call_id]} times" for call_id in ids if run_counts[call_id] != 1]


async def run(programs: Programs, restart_count: int) -> list[bool]:
    start_time = time.monotonic()
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        async def start_service(name: str, index: int, **settings: str) -> Service:
            settings |= {"JOURNAL": str(directory / name), "CONTROL_SOCKET": str(directory / f"{name}.control")}
            wrapper = [programs.command, "run", "--"]
            return await stack.enter_async_context(
                run_service(programs, get_loopback_host(index), settings, wrapper, is_supervised=True)
            )

        back = await start_service("back", 0)
        front = await start_service("front", 1, UPSTREAM_URL="http://{}:{}".format(*back.address))
        load = _Load(front.address)
        clients = asyncio.gather(*(load.run_client() for _ in range(_CLIENT_COUNT)))
        try:
            await asyncio.gather(*(_restart_repeatedly(service, restart_count) for service in (front, back)))
        finally:
            load.is_stopping = True
            await clients
        errors = load.errors
        for name, service in (("front", front), ("back", back)):
            service_errors = await _stop_and_list_errors(service, directory / name, load, restart_count)
            errors += [f"{name}: {error}" for error in service_errors]
    if not load.completed_ids:
        errors.append("no request was completed")
    summary = (
        f"{restart_count} restarts of each of two services in {time.monotonic() - start_time:.0f} s, "
        f"{len(load.completed_ids):,} requests through both"
    )
    return [print_result("chain", errors, summary)]
