"""Measures the 99th percentile of latency, at a fixed request rate that every server can sustain."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .http_load import CONNECTION_COUNT
from .messages import run_load_program
from .model import RunOptions, Server
from .server_process import run_server

REQUESTS_PER_SECOND = 10_000


@contextmanager
def run_p99_sampler(server: Server, options: RunOptions) -> Iterator[Callable[[], float]]:
    with run_server(server) as process:

        def take_sample(seconds: float) -> float:
            return run_load_program("latency", process, CONNECTION_COUNT, seconds, REQUESTS_PER_SECOND)

        take_sample(server.warm_up_seconds)  # This warms up allocators and just-in-time compilers.
        yield lambda: take_sample(options.round_seconds)
