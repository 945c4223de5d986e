"""Describes the requests of a load, and verifies their responses, whichever program generates it."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from bench.common.errors import CheckError, expect_equal

from .curl import run_curl, uses_tls
from .server_process import ServerProcess
from .tls import verify_cipher

CONNECTION_COUNT = 64


@dataclass(frozen=True)
class HttpLoad(ABC):
    # Maps each request target to its response's body, after decompression. The targets are requested in rotation.
    expected_bodies: Mapping[str, str]
    headers: tuple[str, ...] = ()
    # If this is not empty, the method is POST.
    request_body: str = ""
    connection_count: int = CONNECTION_COUNT
    expected_status: int = 200

    @property
    def content_coding(self) -> str:
        """The `Content-Encoding` that each response must have: the coding in `Accept-Encoding`, if it has only one."""
        codings = dict(header.split(": ", 1) for header in self.headers).get("Accept-Encoding", "")
        return "" if "," in codings else codings

    @abstractmethod
    def send_requests(self, process: ServerProcess, seconds: float, *, verify: bool) -> tuple[int, int]:
        """Returns the number of responses and of bytes received. Raises CheckError after an error status."""

    def _verify_response(self, process: ServerProcess, target: str) -> None:
        options = [f"-H{header}" for header in self.headers]
        options += ["--write-out", "\n%{response_code} %header{content-encoding}"]
        if self.content_coding:
            options.append("--compressed")
        with tempfile.NamedTemporaryFile() as body_file:
            if self.request_body:
                body_file.write(self.request_body.encode())
                body_file.flush()
                options += ["-HExpect:", "--request", "POST", "--upload-file", body_file.name]
            body, _, summary = run_curl(process.protocol, process.port, target, *options).rpartition("\n")
        expect_equal("the status and the coding", summary, f"{self.expected_status} {self.content_coding}")
        # Go's JSON encoder appends a line feed.
        expect_equal(f"the body of {target}", body.removesuffix("\n"), self.expected_bodies[target].removesuffix("\n"))

    def __call__(self, process: ServerProcess, seconds: float, *, verify: bool) -> int:
        if verify:
            if uses_tls(process.protocol):
                verify_cipher(process.port)
            for target in {min(self.expected_bodies), max(self.expected_bodies)}:
                self._verify_response(process, target)
        response_count, received_bytes = self.send_requests(process, seconds, verify=verify)
        min_body_size = 0 if self.content_coding else min(map(len, self.expected_bodies.values()))
        if received_bytes < response_count * min_body_size:
            raise CheckError(f"{response_count} bodies of {min_body_size} bytes came to only {received_bytes} bytes")
        return response_count
