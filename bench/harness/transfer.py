"""Measures how much one very large body adds to the server's peak memory, in MiB."""

import os
import tempfile

from bench.common.errors import CheckError

from .curl import run_curl
from .model import Server
from .server_process import run_server

GIBIBYTES = 2
BODY_BYTES = GIBIBYTES << 30
# This is far below loopback's throughput, so a server with no backpressure would buffer most of the body.
READER_MIB_PER_SECOND = 400
TRANSFER_TIMEOUT_SECONDS = 120


def _measure_added_mebibytes(server: Server, target: str, *options: str) -> float:
    """`options` must make curl print the number of bytes received."""
    with run_server(server) as process:
        initial_bytes = process.get_resident_bytes()
        received_count = run_curl(
            server.protocol, process.port, target, *options, timeout_seconds=TRANSFER_TIMEOUT_SECONDS
        )
        if received_count != str(BODY_BYTES):
            raise CheckError(f"{received_count} of {BODY_BYTES} bytes arrived")
        return (process.get_peak_resident_bytes() - initial_bytes) / 2**20


def measure_upload(server: Server) -> float:
    with tempfile.NamedTemporaryFile() as sparse_file:
        sparse_file.truncate(BODY_BYTES)
        return _measure_added_mebibytes(server, "/upload", "--request", "POST", "--upload-file", sparse_file.name)


def measure_download(server: Server) -> float:
    options = ("--limit-rate", f"{READER_MIB_PER_SECOND}M", "--output", os.devnull, "--write-out", "%{size_download}")
    return _measure_added_mebibytes(server, f"/download?n={BODY_BYTES}", *options)
