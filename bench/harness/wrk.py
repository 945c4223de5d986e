"""Generates HTTP/1.1 load with wrk."""

import json
import math
import signal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.common import http1
from bench.common.errors import CheckError
from bench.common.process import Process, start_command

from .curl import make_url
from .http_load import HttpLoad
from .server_process import ServerProcess


@dataclass(frozen=True)
class WrkResult:
    request_count: int
    received_bytes: int
    max_latency_ms: float


@dataclass(frozen=True)
class WrkRun:
    process: Process

    def wait(self) -> WrkResult:
        """Raises CheckError after a socket error, an error status or an unexpected body."""
        totals = json.loads(self.process.read_output().splitlines()[-1])
        if any(totals["errors"].values()) or not totals["requests"]:
            raise CheckError(f"wrk reported {totals}")
        return WrkResult(totals["requests"], totals["bytes"], totals["max_latency_us"] / 1000)

    def stop(self) -> WrkResult:
        self.process.send_signal(signal.SIGINT)
        return self.wait()


def _write_records(path: Path, records: Iterable[bytes]) -> str:
    """Writes a file for wrk.lua, and returns its path."""
    with path.open("wb") as file:
        for record in records:
            file.writelines([b"%d " % len(record), record])
    return str(path)


@dataclass(frozen=True)
class WrkLoad(HttpLoad):
    pipeline_depth: int = 1

    def _encode_batch(self, target: str) -> bytes:
        request_line = f"{'POST' if self.request_body else 'GET'} {target}"
        return http1.encode_request(request_line, *self.headers, body=self.request_body.encode()) * self.pipeline_depth

    @contextmanager
    def start(self, process: ServerProcess, seconds: int, *, compares_bodies: bool = False) -> Iterator[WrkRun]:
        options = ["-t1", f"-c{self.connection_count}", f"-d{seconds}", f"-s{Path(__file__).with_suffix('.lua')}"]
        url = make_url(process.protocol, process.port)
        with tempfile.TemporaryDirectory() as directory:
            paths = [_write_records(Path(directory, "batches"), map(self._encode_batch, self.expected_bodies))]
            if compares_bodies:
                paths.append(_write_records(Path(directory, "bodies"), map(str.encode, self.expected_bodies.values())))
            with start_command("wrk", *options, "--timeout=10", url, "--", *paths) as wrk_process:
                yield WrkRun(wrk_process)

    def send_requests(self, process: ServerProcess, seconds: float, *, verify: bool) -> tuple[int, int]:
        # Requests that are in flight at the end use CPU time but are not counted, so large ones need a longer round.
        seconds = max(seconds, len(self.request_body) / (40 << 20))
        with self.start(process, math.ceil(seconds), compares_bodies=verify and not self.content_coding) as run:
            run.process.wait_for_exit(seconds)  # wrk accepts only a whole number of seconds.
            result = run.stop()
        return result.request_count, result.received_bytes
