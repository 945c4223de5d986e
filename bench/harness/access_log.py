"""Verifies that a server logs every request, so that it cannot save CPU time by dropping lines."""

import time
from dataclasses import dataclass

from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError

from .cpu import Load
from .server_process import ServerProcess


@dataclass(frozen=True)
class LoggedLoad:
    """Runs `load` and waits for its lines, so that the round also includes the CPU time for writing them."""

    load: Load

    def __call__(self, process: ServerProcess, seconds: float, *, verify: bool) -> int:
        initial_offset = len(process.read_log())
        request_count = self.load(process, seconds, verify=verify)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (line_count := process.read_log().count(b"\n", initial_offset)) < request_count:
            if time.monotonic() > deadline:
                raise CheckError(f"the access log has {line_count} lines for {request_count} requests")
            time.sleep(0.01)
        return request_count
