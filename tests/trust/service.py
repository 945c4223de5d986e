"""Starts the demo as the service under test, and collects its log records."""

import asyncio
import json
import os
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from bench.common.connection import Address
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError
from bench.common.process import Process

Record = dict[str, Any]


@dataclass(frozen=True)
class Programs:
    """The programs under test, and settings that override those of a check."""

    demo: str
    command: str
    settings: Mapping[str, str]


def get_loopback_host(index: int) -> str:
    """Returns a unique loopback address, so that late clients cannot reach another service that reuses the port."""
    return f"127.{1 + os.getpid() % 254}.{index // 254 % 256}.{1 + index % 254}"


class Service(Process):
    _log_task: asyncio.Task[None]

    def __init__(self, command: Sequence[str], host: str, settings: Mapping[str, str]) -> None:
        super().__init__("the service", command, {"HOST": host, "PORT": "0", **settings}, stderr=subprocess.PIPE)
        self.address: Address = host, 0
        self._records: list[Record] = []
        self._log_changed = asyncio.Event()

    @asynccontextmanager
    async def follow_log(self) -> AsyncIterator[None]:
        """Collects log records in the background during an `async with` block."""
        reader = asyncio.StreamReader()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), self._child.stderr
        )
        self._log_task = asyncio.create_task(self._read_records(reader))
        try:
            yield
        finally:
            pipe.close()
            reader.feed_eof()

    def find_records(self, message: str) -> list[Record]:
        return [record for record in self._records if record["message"] == message]

    def list_warnings_and_errors(self) -> list[str]:
        return [record["message"] for record in self._records if record["level"] != "info"]

    async def wait_for_records(self, message: str, count: int = 1) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while len(self.find_records(message)) < count:
                    if self._log_task.done():
                        raise CheckError(
                            f"the service ended before it logged '{message}': {self.list_warnings_and_errors()}"
                        )
                    self._log_changed.clear()
                    await self._log_changed.wait()
        except TimeoutError:
            raise CheckError(f"the service did not log '{message}' within {TIMEOUT_SECONDS} s") from None

    async def wait_for_exit_code(self, timeout_seconds: float = TIMEOUT_SECONDS) -> int:
        """Waits until every process that holds the log pipe has exited, and returns the service's exit code."""
        if not (await asyncio.wait([self._log_task], timeout=timeout_seconds))[0]:
            raise CheckError(f"the service was still running after {timeout_seconds:g} s")
        return self._child.wait()

    async def _read_records(self, reader: asyncio.StreamReader) -> None:
        async for line in reader:
            try:
                self._records.append(json.loads(line))
            except ValueError:  # The line comes from a crash or a sanitizer.
                self._records.append({"level": "error", "message": line.decode(errors="replace").strip()})
            self._log_changed.set()
        self._log_changed.set()


@asynccontextmanager
async def run_service(
    programs: Programs,
    host: str,
    settings: Mapping[str, str],
    wrapper: Sequence[str] = (),
    *,
    is_supervised: bool = False,
) -> AsyncIterator[Service]:
    """Yields a ready service, and kills it afterwards. It sends no probe, since that would count as a request."""
    command = [*wrapper, programs.demo]
    # Popen blocks until the exec, which would delay the clients of other rounds on a busy machine.
    with await asyncio.to_thread(Service, command, host, {**settings, **programs.settings}) as service:
        async with service.follow_log():
            if is_supervised:
                await service.wait_for_records("took over")
                address = service.find_records("supervising")[0]["address"]
            else:
                await service.wait_for_records("ready")
                address = service.find_records("listening")[0]["url"]
            service.address = host, int(address.rpartition(":")[2])
            yield service
