"""The scenarios for memory, starts, stops and restarts, with their targets."""

import resource
from collections.abc import Callable

from . import lifecycle_times, memory, restart, transfer, websockets
from .http_load import CONNECTION_COUNT
from .idle_connections import LARGE_CONNECTION_COUNT
from .model import Scenario, Server, ServerProtocol, make_async_sampler, make_per_round_sampler
from .request_scenarios import PLAINTEXT
from .servers import DEMO, FLOOR, GO, HTTPLIB, NGINX, NODE, make_supervised_server

RESTART_COUNT = 100
# A service reserves an eighth of its descriptors, and loopback has about 28,000 ports for clients.
MAX_CONNECTION_COUNT = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1] * 7 // 8, 25_000) // 1000 * 1000
_SUPERVISED_DEMO = make_supervised_server(DEMO)


def _make_transfer_scenarios(name: str, title: str, measure: Callable[[Server], float]) -> list[Scenario]:
    versions: dict[ServerProtocol, str] = {"http1": "HTTP/1.1", "http2": "HTTP/2"}
    return [
        Scenario(
            f"{name}-{protocol}",
            f"Peak memory added by a {transfer.GIBIBYTES} GiB {title}, over {version}",
            "MiB",
            (DEMO,),
            make_per_round_sampler(measure),
            limit=16,
            protocol=protocol,
            is_slow=True,
        )
        for protocol, version in versions.items()
    ]


def _make_idle_stop_scenario(name: str, connection_count: int, limit: float | None = None) -> Scenario:
    title = f"From SIGTERM to the exit, with {connection_count:,} long-idle connections"
    sampler = make_async_sampler(
        lambda server: lifecycle_times.measure_stop_with_idle_clients(server, connection_count)
    )
    return Scenario(name, title, "ms", (DEMO,), sampler, limit, is_slow=True)


def _make_handoff_scenario(name: str, connection_count: int, limit: float | None = None) -> Scenario:
    title = f"From `lastcall restart` to the old process's exit, with {connection_count:,} idle connections handed off"
    return Scenario(name, title, "ms", (_SUPERVISED_DEMO,), restart.make_handoff_sampler(connection_count), limit)


SCENARIOS = (
    Scenario(
        "memory",
        f"Resident memory per idle connection, at {LARGE_CONNECTION_COUNT:,}",
        "bytes",
        (DEMO, NGINX, GO, NODE),
        make_async_sampler(lambda server: memory.measure_bytes_per_idle_connection(server, LARGE_CONNECTION_COUNT)),
        limit=768,
        is_slow=True,
    ),
    *_make_transfer_scenarios("upload", "upload", transfer.measure_upload),
    *_make_transfer_scenarios(
        "download", f"download read at {transfer.READER_MIB_PER_SECOND} MiB/s", transfer.measure_download
    ),
    Scenario(
        "start",
        "From starting the process to its first response",
        "ms",
        (DEMO, FLOOR, GO, NODE, HTTPLIB),
        make_async_sampler(lifecycle_times.measure_start),
    ),
    Scenario(
        "exit",
        f"From the last of {CONNECTION_COUNT} clients closing to the exit",
        "ms",
        (DEMO,),
        make_async_sampler(
            lambda server: lifecycle_times.measure_exit_after_last_client(server, CONNECTION_COUNT, delay_ms=300)
        ),
        limit=10,
    ),
    _make_idle_stop_scenario("idle-stop-100", 100),
    _make_idle_stop_scenario("idle-stop-1000", 1000),
    _make_idle_stop_scenario("idle-stop", LARGE_CONNECTION_COUNT, limit=300),
    _make_idle_stop_scenario("idle-stop-most", MAX_CONNECTION_COUNT),
    Scenario(
        "in-flight",
        f"From the last client closing to the exit, with {LARGE_CONNECTION_COUNT:,} requests in flight at SIGTERM",
        "ms",
        (DEMO,),
        make_async_sampler(
            lambda server: lifecycle_times.measure_exit_after_last_client(server, LARGE_CONNECTION_COUNT, delay_ms=2000)
        ),
        guarantee=f"all {LARGE_CONNECTION_COUNT:,} got status 200, and exit code 0",
        is_slow=True,
    ),
    Scenario(
        "websocket-stop",
        f"From SIGTERM to the exit, with {LARGE_CONNECTION_COUNT:,} WebSockets",
        "ms",
        (DEMO,),
        make_async_sampler(lambda server: websockets.measure_stop(server, LARGE_CONNECTION_COUNT)),
        guarantee=f"all {LARGE_CONNECTION_COUNT:,} closed with 1001, and exit code 0",
        is_slow=True,
    ),
    _make_handoff_scenario("handoff-10", 10),
    _make_handoff_scenario("handoff-1000", 1000),
    _make_handoff_scenario("handoff", LARGE_CONNECTION_COUNT, limit=500),
    Scenario(
        "restarts",
        f"What {RESTART_COUNT} restarts under full load add to the slowest request, with none failed",
        "ms",
        (_SUPERVISED_DEMO,),
        make_per_round_sampler(lambda server: restart.measure_added_max_latency(server, PLAINTEXT, RESTART_COUNT)),
        limit=50,
        is_slow=True,
    ),
)
