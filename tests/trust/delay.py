"""Runs rounds over a high-latency link, where packets are in flight when the listener or a connection closes."""

import asyncio
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.common import http1
from bench.common.connection import Connection

from . import transactions
from .accounting import ClientCounts
from .network import SERVER_HOST, Network, create_delayed_network
from .results import print_result
from .round_plan import RoundPlan, generate_plan
from .rounds import Round, run_rounds
from .service import Programs, Service, run_service
from .traffic import run_single_request

SCENARIOS = ("mixed", "first-handshakes", "after-local-probe", "packet-loss")
_FIRST_PORT = 10000


@dataclass(frozen=True)
class Options:
    scenarios: Sequence[str]
    numbers: Sequence[int]
    seed: int
    concurrency: int
    # The one-way delay.
    delay_seconds: float
    # The probability that a packet is dropped in the packet-loss scenario.
    loss_rate: float


async def _check_round_trip(programs: Programs, network: Network, expected: float) -> bool:
    round_trip_times = []
    async with run_service(programs, SERVER_HOST, {}, network.wrapper) as service:
        with await Connection.open(service.address) as connection:
            for _ in range(5):
                start_time = time.monotonic()
                await transactions.request_plaintext(connection)
                round_trip_times.append(time.monotonic() - start_time)
    errors = (
        [] if expected <= min(round_trip_times) <= expected * 1.2 + 0.005 else [f"expected {expected * 1000:.0f} ms"]
    )
    return print_result(
        "round trip", errors, f"{min(round_trip_times) * 1000:.1f} to {max(round_trip_times) * 1000:.1f} ms"
    )


async def _send_local_probe(plan: RoundPlan, service: Service, counts: ClientCounts) -> None:
    """Sends a probe with a round trip close to zero, as a kubelet or a sidecar does."""
    assert plan.network
    with plan.network.enter_server_namespace():
        local_socket = socket.create_connection(service.address)
    local_socket.setblocking(False)
    with Connection(local_socket) as connection:
        if plan.uses_tls:
            await connection.start_tls("http/1.1")
        counts.record_response("GET /livez", (await http1.send_request(connection, "GET /livez", http1.CLOSE)).status)


def _generate_scenario_plan(scenario: str, number: int, options: Options, network: Network) -> RoundPlan:
    round_trip = 2 * options.delay_seconds
    is_mixed = scenario in ("mixed", "packet-loss")
    plan = generate_plan(
        number,
        options.seed,
        SERVER_HOST,
        signal_window_seconds=round_trip * 6,
        max_pause_seconds=0.1,
        sparse_probability=0.25 if is_mixed else 0,
    )
    plan = replace(plan, network=network, settings=plan.settings | {"PORT": str(_FIRST_PORT + number)})
    if is_mixed:
        return plan
    # The stop comes as the first remote clients connect, so the service has not measured their round trip.
    return replace(
        plan,
        restart_count=0,
        signal_window_seconds=round_trip * (2.5 if plan.uses_tls else 1.5),
        clients=[run_single_request] * 4,
        before_traffic=_send_local_probe if scenario == "after-local-probe" else None,
    )


async def _run_scenarios(programs: Programs, options: Options, network: Network) -> list[bool]:
    results = [await _check_round_trip(programs, network, 2 * options.delay_seconds)]
    for scenario in options.scenarios:
        network.loss_rate = options.loss_rate if scenario == "packet-loss" else 0
        plans = [_generate_scenario_plan(scenario, number, options, network) for number in options.numbers]
        results.append(await run_rounds(scenario, list(map(Round, plans)), programs, options.concurrency))
        if network.loss_rate:
            dropped_count, packet_count = network.count_lossy_packets()
            errors = [] if dropped_count else ["no packet was dropped; increase --rounds"]
            results.append(print_result("dropped packets", errors, f"{dropped_count:,} of {packet_count:,}"))
    return results


def run(programs: Programs, options: Options) -> list[bool]:
    with create_delayed_network(options.delay_seconds, options.seed) as network:
        return asyncio.run(_run_scenarios(programs, options, network))
