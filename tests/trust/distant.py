"""Runs one client at a round trip of 800 ms, and times the stop signal to meet each step of its connection."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Mapping

from bench.common import http1, tls
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, describe_error, expect_equal

from . import transactions
from .network import SERVER_HOST, Network, create_delayed_network
from .results import print_result
from .service import Programs, Service, run_service

_ONE_WAY_SECONDS = 0.4
# A packet that was sent this long ago has arrived, and the reply to it has not.
_REPLY_IN_TRANSIT_SECONDS = _ONE_WAY_SECONDS * 1.25

Scenario = Callable[[Service, Network], Awaitable[None]]


def _stop_when_reply_is_in_transit(service: Service) -> None:
    asyncio.get_running_loop().call_later(_REPLY_IN_TRANSIT_SECONDS, service.send_signal, signal.SIGTERM)


async def _stop_during_tcp_handshake(service: Service, _: Network) -> None:
    _stop_when_reply_is_in_transit(service)
    with await Connection.open(service.address) as connection:
        await transactions.request_plaintext(connection)
    expect_equal("the exit code", await service.wait_for_exit_code(), 0)


async def _stop_during_tls_handshake(service: Service, _: Network) -> None:
    with await Connection.open(service.address) as connection:
        _stop_when_reply_is_in_transit(service)
        await connection.start_tls("http/1.1")
        await transactions.request_plaintext(connection)
    expect_equal("the exit code", await service.wait_for_exit_code(), 0)


async def _cross_idle_close(service: Service, _: Network) -> None:
    with await Connection.open(service.address) as connection:
        await transactions.request_plaintext(connection)
        # After more than three idle round trips, the connection is closed as soon as the stop begins.
        await asyncio.sleep(_ONE_WAY_SECONDS * 7)
        service.send_signal(signal.SIGTERM)
        await connection.send(http1.encode_request("GET /plaintext"))
        expect_equal("the exit code", await service.wait_for_exit_code(), 1)
    expect_equal(
        "the cut", service.find_records("stopped")[0]["cut"], [{"name": "request on a closing connection", "count": 1}]
    )


async def _drop_packets_during_subscription(service: Service, network: Network) -> None:
    with await Connection.open(service.address) as connection:
        await connection.send(http1.encode_request("GET /events"))
        await http1.read_head(connection)
        connected_count = service.count_descriptors()
        network.loss_rate = 1
        while service.count_descriptors() >= connected_count:
            await asyncio.sleep(0.05)
        service.send_signal(signal.SIGTERM)
        expect_equal("the exit code", await service.wait_for_exit_code(), 0)


async def _run_scenario(scenario: Scenario, settings: Mapping[str, str], programs: Programs, network: Network) -> bool:
    errors = []
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS * 2),
            run_service(programs, SERVER_HOST, settings, network.wrapper) as service,
        ):
            await scenario(service, network)
    except FAILURES as error:
        errors.append(describe_error(error))
    return print_result(scenario.__name__.strip("_").replace("_", " "), errors, "")


async def _run_scenarios(programs: Programs, network: Network) -> list[bool]:
    results = await asyncio.gather(
        _run_scenario(_stop_during_tcp_handshake, {}, programs, network),
        _run_scenario(_stop_during_tls_handshake, tls.get_server_settings(), programs, network),
        _run_scenario(_cross_idle_close, {}, programs, network),
    )
    # This scenario drops every packet of the link, so it runs alone.
    return [
        *results,
        await _run_scenario(_drop_packets_during_subscription, {"WRITE_TIMEOUT_MS": "2s"}, programs, network),
    ]


def run(programs: Programs) -> list[bool]:
    with create_delayed_network(_ONE_WAY_SECONDS, seed=1) as network:
        return asyncio.run(_run_scenarios(programs, network))
