"""Generates HTTP/2 load and TLS handshakes with h2load."""

import re
from dataclasses import dataclass

from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError
from bench.common.process import run_command

from .curl import make_url
from .http_load import HttpLoad
from .server_process import ServerProcess
from .tls import verify_cipher

HANDSHAKES_PER_SECOND = 1000


def _run_h2load(*options: str, seconds: float) -> tuple[int, int]:
    """Returns the number of responses and of body bytes. h2load counts a status of 400 or more as failed."""
    output = run_command("h2load", *options, timeout_seconds=seconds + TIMEOUT_SECONDS)
    totals = {name: int(count) for count, name in re.findall(r"(\d+)\)? (succeeded|failed|errored|data)\b", output)}
    if totals["failed"] or totals["errored"] or not totals["succeeded"]:
        raise CheckError(f"h2load reported {totals}")
    return totals["succeeded"], totals["data"]


def run_handshakes(process: ServerProcess, seconds: float, *, verify: bool) -> int:
    """Each client makes one HTTP/1.1 request, so none resumes a session."""
    if verify:
        verify_cipher(process.port)
    count = round(HANDSHAKES_PER_SECOND * seconds)
    url = make_url(process.protocol, process.port, "/plaintext")
    return _run_h2load("--h1", f"--requests={count}", f"--clients={count}", url, seconds=seconds)[0]


@dataclass(frozen=True)
class H2Load(HttpLoad):
    connection_count: int = 16
    stream_count: int = 32

    def __post_init__(self) -> None:
        assert not self.request_body

    def describe_concurrency(self) -> str:
        return f"streams x connections = {self.stream_count} x {self.connection_count}"

    def send_requests(self, process: ServerProcess, seconds: float, *, verify: bool) -> tuple[int, int]:
        return _run_h2load(
            f"--duration={round(seconds * 1000)}ms",
            f"--clients={self.connection_count}",
            f"--max-concurrent-streams={self.stream_count}",
            *(f"--header={header}" for header in self.headers),
            *(make_url(process.protocol, process.port, target) for target in self.expected_bodies),
            seconds=seconds,
        )
