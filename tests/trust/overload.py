"""Checks that under each abuse and a memory limit, the service serves other clients, recovers, and stops on time."""

import asyncio
import multiprocessing
import resource
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, CheckError, describe_error, expect_equal
from bench.common.process import raise_descriptor_limit

from . import transactions
from .abuses import ABUSES, MEMORY_LIMIT
from .constants import MIB
from .control_clients import ControlClients
from .load_generator import Abuse, LoadGenerator
from .memory_limit import MemoryLimit, limit_memory
from .polling import wait_until
from .results import print_result
from .service import Programs, Service, get_loopback_host, run_service

# The memory that the allocator may retain. Under an rlimit, it does not release the top of each thread's heap.
MAX_RETAINED_BYTES = {"cgroup": MEMORY_LIMIT // 4, "rlimit": MEMORY_LIMIT // 2}
# These are the service's defaults. The short form keeps CLEANUP_MS, and shortens the drain that precedes it.
GRACE_MS, CLEANUP_MS = 10_000, 2000
SHORT_GRACE_MS = CLEANUP_MS + 200
# The time allowed for the kernel to end the process, and for this process to detect that.
EXIT_MARGIN_SECONDS = 0.25


@dataclass(frozen=True)
class Options:
    programs: Programs
    # The short form waits for no timeout, and uses SHORT_GRACE_MS.
    is_short: bool
    try_cgroup: bool


class OverloadTest:
    def __init__(self, abuse: Abuse, service: Service, memory_limit: MemoryLimit, *, is_short: bool) -> None:
        self.errors: list[str] = []
        self.statistics: list[str] = []
        self._abuse = abuse
        self._service = service
        self._is_short = is_short
        self._max_retained_bytes = MAX_RETAINED_BYTES[memory_limit.kind]
        self._initial_descriptor_count = service.count_descriptors()
        self._initial_resident_bytes = service.get_resident_bytes()

    async def run(self) -> None:
        try:
            await self._check_service_under_load()
            await self._check_recovery()
            await self._check_stop()
        except FAILURES as error:
            await wait_until(lambda: not self._service.is_running, 1)
            if self._service.is_running or self._service.find_records("stopping"):
                self.errors.append(describe_error(error))
            else:
                exit_code = await self._service.wait_for_exit_code()
                self.errors = [
                    f"the service exited with code {exit_code} {self._service.list_warnings_and_errors()[-1:] or ''}"
                ]

    def _list_excess_resources(self, *, max_connections: int | None) -> list[str]:
        """Describes what the service holds beyond its initial state. If `max_connections` is None, any count passes."""
        added_bytes = self._service.get_resident_bytes() - self._initial_resident_bytes
        excess = [f"{added_bytes / MIB:.0f} MiB"] if added_bytes > self._max_retained_bytes else []
        if max_connections is not None:
            added_descriptor_count = self._service.count_descriptors() - self._initial_descriptor_count
            if added_descriptor_count > max_connections:
                excess.append(f"{added_descriptor_count} descriptors")
        return excess

    def _check_peak_memory(self) -> int:
        if (peak := self._service.get_peak_resident_bytes()) > MEMORY_LIMIT:
            self.errors.append(f"the service's memory peaked at {peak / MIB:.0f} MiB")
        return peak

    async def _check_service_under_load(self) -> None:
        abuse = self._abuse
        async with (
            ControlClients(self._service.address) as control_clients,
            LoadGenerator(abuse, self._service.address) as load,
        ):
            await asyncio.sleep(0.3 if self._is_short else 5)
            if abuse.timeout_seconds is None:
                await wait_until(lambda: load.closed_by_service_count > 0 or not abuse.expects_close, TIMEOUT_SECONDS)
                if abuse.expects_close and not load.closed_by_service_count:
                    self.errors.append("the service never closed a flooding connection")
            elif not self._is_short:
                # The control clients have five connections, and each may have one more that is closing.
                list_excess = partial(self._list_excess_resources, max_connections=10 if abuse.expects_close else None)
                await wait_until(lambda: not list_excess(), abuse.timeout_seconds + 5)
                self.errors += [
                    f"the service held {excess} after the timeout of {abuse.timeout_seconds} s"
                    for excess in list_excess()
                ]
            await control_clients.stop()
        self.errors += [client.error for client in control_clients.clients if client.error]
        self.statistics += [
            f"{load.connection_count:,} connections sent {load.bytes_sent / MIB:.0f} MiB",
            f"{sum(client.transaction_count for client in control_clients.clients)} control transactions",
            f"{sum(client.retry_count for client in control_clients.clients)} retries after 503",
            f"slowest {max(client.max_seconds for client in control_clients.clients) * 1000:.0f} ms",
        ]

    async def _check_recovery(self) -> None:
        await wait_until(lambda: not self._list_excess_resources(max_connections=0), TIMEOUT_SECONDS)
        self.errors += [
            f"the service held {excess} after the clients disconnected"
            for excess in self._list_excess_resources(max_connections=0)
        ]
        self.statistics.append(
            f"peak {self._check_peak_memory() / MIB:.0f} MiB, then {self._service.get_resident_bytes() / MIB:.0f}"
        )
        # Only a large request reveals a memory budget that was not released.
        async with asyncio.timeout(TIMEOUT_SECONDS):
            with await Connection.open(self._service.address) as connection:
                await transactions.request_echo(connection, bytes(8 * MIB))

    async def _check_stop(self) -> None:
        service, grace_seconds = self._service, (SHORT_GRACE_MS if self._is_short else GRACE_MS) / 1000
        async with LoadGenerator(self._abuse, service.address):
            self._check_peak_memory()
            service.terminate()
            start_time = time.monotonic()
            exit_code = await service.wait_for_exit_code(grace_seconds + EXIT_MARGIN_SECONDS)
            self.statistics.append(f"stop {time.monotonic() - start_time:.1f} s")
        if not (reports := service.find_records("stopped")):
            raise CheckError(
                f"the stop ended with code {exit_code} and no report: {service.list_warnings_and_errors()[-1:]}"
            )
        expect_equal("the stuck work", reports[0].get("stuck"), None)
        expect_equal("the resources' outcome", [result["outcome"] for result in reports[0]["resources"]], ["done"])
        expect_equal("the exit code", exit_code, int("cut" in reports[0]))


async def _run_abuse(abuse: Abuse, options: Options, memory_limit: MemoryLimit) -> bool:
    settings = {"GRACE_MS": str(SHORT_GRACE_MS), "CLEANUP_MS": str(CLEANUP_MS)} if options.is_short else {}
    if abuse.descriptor_limit:
        settings["KEEP_ALIVE_MS"] = "75s"  # The check waits for idle connections to expire; the default is 620 s.
    wrapper = memory_limit.wrapper
    if abuse.descriptor_limit and not abuse.lowers_limit_after_start:
        wrapper += ("prlimit", f"--nofile={abuse.descriptor_limit}", "--")
    async with run_service(options.programs, get_loopback_host(0), settings, wrapper) as service:
        if abuse.descriptor_limit and abuse.lowers_limit_after_start:
            resource.prlimit(service.pid, resource.RLIMIT_NOFILE, (abuse.descriptor_limit, abuse.descriptor_limit))
        test = OverloadTest(abuse, service, memory_limit, is_short=options.is_short)
        await test.run()
    return print_result(
        f"{abuse.name} ({memory_limit.kind})", list(dict.fromkeys(test.errors)), "; ".join(test.statistics)
    )


def _run_abuse_by_name(options: Options, name: str) -> bool:
    abuse = next(abuse for abuse in ABUSES if abuse.name == name)
    with limit_memory(MEMORY_LIMIT, try_cgroup=options.try_cgroup) as memory_limit:
        return asyncio.run(_run_abuse(abuse, options, memory_limit))


def run(options: Options, names: Sequence[str], concurrency: int) -> list[bool]:
    raise_descriptor_limit(max(abuse.client_count for abuse in ABUSES if abuse.name in names) + 1000)
    # Each abuse gets its own process, or its clients' CPU time would count as another service's latency.
    with ProcessPoolExecutor(concurrency, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(partial(_run_abuse_by_name, options), names))
