"""Starts a server on its own CPU, and waits for it to become ready."""

import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import IO

from bench.common import tls
from bench.common.constants import LOOPBACK_HOST, TIMEOUT_SECONDS
from bench.common.errors import FAILURES, CheckError
from bench.common.process import Process

from .curl import make_url, run_curl, uses_tls
from .model import Server

# These ports are below the ephemeral range, which the load fills with sockets in TIME_WAIT.
_candidate_ports = cycle(range(21000, 30000))


def _find_free_port() -> int:
    for port in islice(_candidate_ports, 100):
        with suppress(OSError), socket.socket() as probe:
            probe.bind((LOOPBACK_HOST, port))
            return port
    raise CheckError("100 consecutive ports are in use")


class ServerProcess(Process):
    def __init__(self, server: Server, temporary_directory: str, log_file: IO[bytes]) -> None:
        self.port = _find_free_port()
        self.address = LOOPBACK_HOST, self.port
        self.protocol = server.protocol
        self._log_file = log_file
        settings = {
            "HOST": LOOPBACK_HOST,
            "PORT": str(self.port),
            "THREADS": "1",
            "GOMAXPROCS": "1",
            "SERVER_PROTOCOL": server.protocol,
            "TMPDIR": temporary_directory,
        }
        if uses_tls(server.protocol):
            settings |= tls.get_server_settings()
        command = ["taskset", "--cpu-list", str(server.cpu), *server.command]
        super().__init__(server.name, command, settings, stdout=log_file, stderr=log_file)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.is_running and time.monotonic() < deadline:
            with suppress(CheckError):
                run_curl(self.protocol, self.port, "/readyz")
                return
            time.sleep(0.01)
        raise CheckError(f"{self.name} exited or was not ready within {TIMEOUT_SECONDS} s")

    def read_log(self) -> bytes:
        """Returns stdout and stderr so far. It does not move the file offset, which the server shares."""
        return Path(f"/proc/self/fd/{self._log_file.fileno()}").read_bytes()

    def expect_clean_exit(self) -> None:
        """Blocks until the server exits. Raises CheckError on a timeout, or if the exit code is not 0."""
        if (exit_code := self.wait_for_exit(TIMEOUT_SECONDS)) is None:
            raise CheckError(f"{self.name} did not exit within {TIMEOUT_SECONDS} s")
        if exit_code:
            raise CheckError(f"{self.name} exited with code {exit_code}")


@contextmanager
def start_server(server: Server) -> Iterator[ServerProcess]:
    """Yields a process that may not be ready yet, and kills it afterwards. An error gets the last lines of its log."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        tempfile.TemporaryFile() as log_file,
        ServerProcess(server, temporary_directory, log_file) as process,
    ):
        try:
            yield process
        except FAILURES as error:
            for line in process.read_log().decode(errors="replace").splitlines()[-5:]:
                error.add_note(f"{server.name}: {line}")
            raise


@contextmanager
def run_server(server: Server) -> Iterator[ServerProcess]:
    """Like `start_server`, but first runs the server's upstreams, and waits until /readyz succeeds."""
    with ExitStack() as stack:
        if ports := [stack.enter_context(run_server(upstream)).port for upstream in server.upstreams]:
            server = server.with_settings(f"UPSTREAM_URL={' '.join(make_url('http1', port) for port in ports)}")
        process = stack.enter_context(start_server(server))
        process.wait_until_ready()
        yield process
