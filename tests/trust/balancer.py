"""Replaces three replicas in turn, under the Kubernetes defaults, behind an HAProxy that takes 12 s to remove one."""

import asyncio
import shutil
import socket
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from bench.common import http1
from bench.common.connection import Address, Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, SetupError, describe_error, expect_equal, expect_status
from bench.common.process import Process

from .results import print_result
from .round_plan import Mode
from .service import Programs, Service, get_loopback_host, run_service

_REPLICA_COUNT = 3
_REMOVAL_SECONDS = 12
# The default of terminationGracePeriodSeconds.
_KILL_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Load:
    name: str
    client_count: int
    pause_seconds: float
    # HAProxy removes a replica after this many failed checks. Their product with the interval is 12 s.
    failure_count: int
    check_interval_seconds: int


LOADS = (
    Load("busy", client_count=3, pause_seconds=0.05, failure_count=12, check_interval_seconds=1),
    # Each replica gets a request only every 7.5 s, which is longer than the minimum lame duck.
    Load("sparse", client_count=1, pause_seconds=2.5, failure_count=3, check_interval_seconds=4),
)


def _format_config(listener: socket.socket, replicas: Sequence[Address], load: Load) -> str:
    check = f"check inter {load.check_interval_seconds}s fall {load.failure_count} rise 1"
    return "\n".join(
        [
            "global\n  maxconn 100\n  nbthread 1",
            "defaults\n  mode http\n  retries 0\n  timeout connect 5s\n  timeout client 1m\n  timeout server 1m",
            f"listen service\n  bind fd@{listener.fileno()}\n  balance roundrobin\n  option httpchk GET /readyz",
            *(f"  server replica{index} {host}:{port} {check}" for index, (host, port) in enumerate(replicas)),
            "",
        ]
    )


@dataclass
class RollingUpdate:
    programs: Programs
    mode: Mode
    load: Load
    host: str
    directory: Path
    errors: list[str] = field(default_factory=list)
    order_count: int = 0
    # The lame_duck_ms and traffic_ms of each replica that was replaced.
    stop_times: list[tuple[int, int]] = field(default_factory=list)

    async def run(self) -> bool:
        try:
            async with AsyncExitStack() as stack:
                await self._run_update(stack)
            journal = (self.directory / "journal").read_text().splitlines()
            expect_equal("the number of orders in the journal", journal.count("order"), self.order_count)
        except FAILURES as error:
            self.errors.append(describe_error(error))
        times = ", ".join(f"{lame_duck / 1000:.1f} ({traffic / 1000:.1f})" for lame_duck, traffic in self.stop_times)
        summary = f"{self.order_count:,} orders; seconds of lame duck (and of traffic): {times}"
        return print_result(f"{self.mode} {self.load.name}", self.errors, summary)

    async def _start_replica(self, stack: AsyncExitStack, port: int) -> Service:
        settings = {
            "KUBERNETES_SERVICE_HOST": self.host,
            "TERMINATION_LOG": "off",
            "PORT": str(port),
            "LASTCALL_THREADS": "1",
            "JOURNAL": str(self.directory / "journal"),
        }
        # The app's log is discarded, to keep its report apart from the proxy's.
        wrapper = {
            Mode.BARE: [],
            Mode.SUPERVISED: [self.programs.command, "run", "--"],
            Mode.PROXY: [self.programs.command, "run", "--proxy", "--", "sh", "-c", 'exec "$0" 2>/dev/null'],
        }[self.mode]
        return await stack.enter_async_context(
            run_service(self.programs, self.host, settings, wrapper, is_supervised=self.mode is not Mode.BARE)
        )

    async def _run_update(self, stack: AsyncExitStack) -> None:
        replicas = [await self._start_replica(stack, 0) for _ in range(_REPLICA_COUNT)]
        listener = stack.enter_context(socket.create_server((self.host, 0)))
        config = self.directory / "haproxy.cfg"
        config.write_text(_format_config(listener, [replica.address for replica in replicas], self.load))
        command = ["haproxy", "-db", "-q", "-f", str(config)]
        stack.enter_context(Process("haproxy", command, {}, inherited_descriptors=[listener.fileno()]))
        is_done = asyncio.Event()
        clients = asyncio.gather(
            *(self._send_orders(listener.getsockname(), is_done) for _ in range(self.load.client_count))
        )
        try:
            # Until a replica has passed as many checks, HAProxy removes it after fewer failures than configured.
            await asyncio.sleep(_REMOVAL_SECONDS)
            for replica in replicas:
                # HAProxy adds a new replica at its next check.
                await asyncio.sleep(self.load.check_interval_seconds + 1)
                replica.terminate()
                expect_equal("the exit code", await replica.wait_for_exit_code(_KILL_TIMEOUT_SECONDS), 0)
                report = replica.find_records("stopped")[-1]
                self.stop_times.append((report["lame_duck_ms"], report["traffic_ms"]))
                await self._replace_replica(stack, replica)
        finally:
            is_done.set()
            await clients

    async def _replace_replica(self, stack: AsyncExitStack, replica: Service) -> None:
        # A replacement on the same port would hide an early exit, so it starts only after HAProxy's 12 s.
        await asyncio.sleep(max(0, _REMOVAL_SECONDS + 1 - self.stop_times[-1][0] / 1000))
        await self._start_replica(stack, replica.address[1])

    async def _send_orders(self, address: Address, is_done: asyncio.Event) -> None:
        while not is_done.is_set():
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    with await Connection.open(address) as connection:
                        response = await http1.send_request(connection, "POST /orders?delay=20", body=b"{}")
                expect_status(response.status, 200)
                self.order_count += 1
            except FAILURES as error:
                self.errors.append(describe_error(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(is_done.wait(), self.load.pause_seconds)


async def run(programs: Programs) -> list[bool]:
    if not shutil.which("haproxy"):
        raise SetupError("haproxy is not in PATH")

    async def run_update(index: int, mode: Mode, load: Load) -> bool:
        with tempfile.TemporaryDirectory() as directory:
            return await RollingUpdate(programs, mode, load, get_loopback_host(index), Path(directory)).run()

    cases = enumerate(product(Mode, LOADS))
    return await asyncio.gather(*(run_update(index, mode, load) for index, (mode, load) in cases))
