"""Measures a server's CPU time per request, in microseconds, under any load."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from bench.common.errors import CheckError
from bench.common.process import get_cpu_nanoseconds, list_process_tree

from .model import RunOptions, Sampler, Scenario, Server, ServerProtocol
from .server_process import ServerProcess, run_server


class Load(Protocol):
    def __call__(self, process: ServerProcess, seconds: float, *, verify: bool) -> int:
        """Returns the number of completed requests. Raises CheckError after a socket error or an error status.

        With `verify`, it also compares statuses and bodies, which slows the client too much for a measurement.
        """


def make_cpu_sampler(load: Load) -> Sampler:
    """The time includes descendants, such as workers, but not an app that is pinned to the clients' CPU."""

    @contextmanager
    def run_sampler(server: Server, options: RunOptions) -> Iterator[Callable[[], float]]:
        with run_server(server) as process:

            def run_load(seconds: float, *, verify: bool) -> int:
                try:
                    return load(process, seconds, verify=verify)
                except CheckError as error:
                    raise CheckError(f"{server.name}: {error}") from error

            def take_sample() -> float:
                initial_nanoseconds = sum(map(get_cpu_nanoseconds, pids))
                request_count = run_load(options.round_seconds, verify=False)
                return (sum(map(get_cpu_nanoseconds, pids)) - initial_nanoseconds) / request_count / 1000

            run_load(server.warm_up_seconds, verify=True)  # This also warms up allocators and just-in-time compilers.
            pids = [pid for pid in list_process_tree(process.pid) if server.cpu in os.sched_getaffinity(pid)]
            yield take_sample

    return run_sampler


def make_cpu_scenario(
    name: str, title: str, load: Load, *servers: Server, protocol: ServerProtocol = "http1", per: str = "request"
) -> Scenario:
    return Scenario(name, f"Server CPU per {per}, {title}", "µs", servers, make_cpu_sampler(load), protocol=protocol)
