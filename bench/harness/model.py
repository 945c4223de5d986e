"""Defines a scenario, and runs its rounds."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Literal, Self

SERVER_UNDER_TEST = "lastcall"
MAX_SLOW_ROUND_COUNT = 3
# They are equal on a machine with one CPU, where the benchmarks refuse to run.
SERVER_CPU, CLIENT_CPU = (sorted(os.sched_getaffinity(0)) * 2)[:2]

# The protocol that a server is configured for. "http2" is cleartext, and "tls" is HTTP/1.1 over TLS.
ServerProtocol = Literal["http1", "http2", "tls", "http2-tls"]


@dataclass(frozen=True)
class Server:
    name: str
    command: tuple[str, ...]
    cpu: int = SERVER_CPU
    protocol: ServerProtocol = "http1"
    warm_up_seconds: float = 0.2
    # The servers that it calls. Their URLs are in its UPSTREAM_URL, separated by spaces.
    upstreams: tuple["Server", ...] = ()
    # The target maximum for the ratio of Lastcall's result to this server's.
    max_ratio: float | None = None
    # If this is set, it replaces the scenario's sampler for this server.
    sampler: "Sampler | None" = None

    def with_max_ratio(self, max_ratio: float | None) -> Self:
        return replace(self, max_ratio=max_ratio)

    def with_settings(self, *settings: str) -> Self:
        """Each setting is an environment variable, as NAME=VALUE."""
        return replace(self, command=("env", *settings, *self.command))


@dataclass(frozen=True)
class RunOptions:
    round_count: int
    round_seconds: float


# A context manager factory that sets up a server, and yields a function that takes one sample from it.
Sampler = Callable[[Server, RunOptions], AbstractContextManager[Callable[[], float]]]

# Maps each server's name to its samples, one per round.
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    unit: str
    servers: tuple[Server, ...]
    sampler: Sampler
    # The target maximum for Lastcall's result, in `unit`.
    limit: float | None = None
    # The property that the sampler asserts in every round, if that is the purpose of the scenario.
    guarantee: str | None = None
    protocol: ServerProtocol = "http1"
    # Returns the settings that all its servers get. It is called only if the scenario runs, so it may create files.
    make_settings: Callable[[], tuple[str, ...]] | None = None
    # A scenario whose rounds take seconds each runs at most MAX_SLOW_ROUND_COUNT of them.
    is_slow: bool = False


def make_per_round_sampler(measure: Callable[[Server], float]) -> Sampler:
    """Returns a sampler that calls `measure` in each round, with no state shared between rounds."""
    return lambda server, _: nullcontext(lambda: measure(server))


def make_async_sampler(measure: Callable[[Server], Coroutine[None, None, float]]) -> Sampler:
    """Like `make_per_round_sampler`, for a coroutine. Each round gets its own event loop."""
    return make_per_round_sampler(lambda server: asyncio.run(measure(server)))


def run_rounds(scenario: Scenario, servers: list[Server], options: RunOptions) -> Samples:
    """Interleaves the servers in a rotating order, so that drift in the machine's speed affects them equally."""
    samples: Samples = {server.name: [] for server in servers}
    servers = [replace(server, protocol=scenario.protocol) for server in servers]
    if scenario.make_settings:
        servers = [server.with_settings(*scenario.make_settings()) for server in servers]
    with ExitStack() as stack:
        samplers = [
            (server.name, stack.enter_context((server.sampler or scenario.sampler)(server, options)))
            for server in servers
        ]
        for _ in range(min(options.round_count, MAX_SLOW_ROUND_COUNT) if scenario.is_slow else options.round_count):
            for name, sample in samplers:
                samples[name].append(sample())
            samplers.append(samplers.pop(0))
    return samples
