"""Generates WebSocket and server-sent event load with lastcall-load, which verifies every message."""

from dataclasses import dataclass

from bench.common.constants import TIMEOUT_SECONDS
from bench.common.process import run_command

from .server_process import ServerProcess


def run_load_program(mode: str, process: ServerProcess, connection_count: int, seconds: float, *parameters: int) -> int:
    """Returns the number that lastcall-load prints."""
    arguments = map(str, (process.port, connection_count, round(seconds * 1000), *parameters))
    return int(run_command("lastcall-load", mode, *arguments, timeout_seconds=seconds + TIMEOUT_SECONDS))


@dataclass(frozen=True)
class EchoLoad:
    connection_count: int
    message_size: int

    def __call__(self, process: ServerProcess, seconds: float, *, verify: bool) -> int:
        return run_load_program("echo", process, self.connection_count, seconds, self.message_size)


@dataclass(frozen=True)
class FanOutLoad:
    subscriber_count: int

    def __call__(self, process: ServerProcess, seconds: float, *, verify: bool) -> int:
        return run_load_program("fan-out", process, self.subscriber_count, seconds)
