"""The scenarios for HTTP/2, TLS, WebSocket and server-sent events, with their targets."""

from dataclasses import replace

from .body_scenarios import make_echo_load
from .cpu import make_cpu_sampler, make_cpu_scenario
from .h2load import H2Load, run_handshakes
from .messages import EchoLoad, FanOutLoad
from .model import Scenario, Server, ServerProtocol
from .payloads import BROWSER_HEADERS, KIB, MIB, PLAINTEXT_BODY, describe_size, get_connection_count
from .request_scenarios import PLAINTEXT
from .servers import DEMO, FEATURES, H2O, HAPROXY, NGINX, NODE, NODE_FEATURES
from .tls import CIPHER

_SUBSCRIBER_COUNT = 500
_HTTP2_PLAINTEXT = H2Load({"/plaintext": PLAINTEXT_BODY})
_HTTP2_SERIAL = replace(_HTTP2_PLAINTEXT, connection_count=64, stream_count=1)
_H2O_REDIRECT_BODY = '<!DOCTYPE html><TITLE>Moved</TITLE><P>The document has moved <A HREF="http://localhost/">here</A>'


def _make_http2_scenario(
    name: str, title: str, load: H2Load, *peers: Server, protocol: ServerProtocol = "http2"
) -> Scenario:
    """h2o is one more peer. It sends a redirect, which is its cheapest response."""
    redirect_load = replace(load, expected_bodies={"/": _H2O_REDIRECT_BODY}, expected_status=302)
    h2o = replace(H2O, sampler=make_cpu_sampler(redirect_load))
    title = f"{title} over {protocol}, {load.describe_concurrency()}"
    return make_cpu_scenario(name, title, load, DEMO, *peers, h2o, protocol=protocol)


def _make_handler_scenario(name: str, title: str, target: str, plain_load: H2Load = _HTTP2_PLAINTEXT) -> Scenario:
    load = replace(plain_load, expected_bodies={target: PLAINTEXT_BODY})
    plain_server = replace(FEATURES, name="plain", max_ratio=1.3, sampler=make_cpu_sampler(plain_load))
    title = f"{title} over http2, {load.describe_concurrency()}"
    return make_cpu_scenario(name, title, load, FEATURES, plain_server, protocol="http2")


def _make_websocket_scenario(name: str, size: int) -> Scenario:
    load = EchoLoad(get_connection_count(size), size)
    title = f"{describe_size(size)} of text, one in flight on each of {load.connection_count} connections"
    return make_cpu_scenario(name, title, load, DEMO, NODE.with_max_ratio(0.6), per="WebSocket echo")


_HAPROXY = HAPROXY.with_max_ratio(0.45)
_NGINX = NGINX.with_max_ratio(1)

SCENARIOS = (
    _make_http2_scenario("http2", "/plaintext", _HTTP2_PLAINTEXT, _HAPROXY, NGINX.with_max_ratio(0.2)),
    _make_http2_scenario(
        "http2-wide", "/plaintext", replace(_HTTP2_PLAINTEXT, connection_count=4, stream_count=100), _HAPROXY
    ),
    _make_http2_scenario(
        "http2-headers", "a browser's headers", replace(_HTTP2_PLAINTEXT, headers=BROWSER_HEADERS), _HAPROXY
    ),
    # System calls dominate with one stream on each connection, so the target for multiplexed requests does not apply.
    _make_http2_scenario("http2-serial", "/plaintext", _HTTP2_SERIAL, HAPROXY),
    _make_http2_scenario("http2-tls", "/plaintext", _HTTP2_PLAINTEXT, protocol="http2-tls"),
    _make_handler_scenario("http2-coroutine", "a coroutine that does not suspend", "/coroutine"),
    _make_handler_scenario("http2-suspend", "a coroutine that sleeps for 0 ms", "/sleep/0"),
    _make_handler_scenario("http2-suspend-1ms", "a coroutine that sleeps for 1 ms", "/sleep/1"),
    _make_handler_scenario("http2-suspend-serial", "a coroutine that sleeps for 0 ms", "/sleep/0", _HTTP2_SERIAL),
    make_cpu_scenario("tls", f"/plaintext over TLS 1.3 with {CIPHER}", PLAINTEXT, DEMO, _NGINX, protocol="tls"),
    make_cpu_scenario(
        "tls-handshake",
        "a TLS 1.3 handshake with a P-256 certificate and one request",
        run_handshakes,
        DEMO,
        _NGINX,
        protocol="tls",
        per="connection",
    ),
    make_cpu_scenario(
        "tls-body-1m", "an echo of 1 MiB over TLS", make_echo_load(MIB), FEATURES, NODE_FEATURES, protocol="tls"
    ),
    _make_websocket_scenario("websocket", 32),
    _make_websocket_scenario("websocket-4k", 4 * KIB),
    _make_websocket_scenario("websocket-128k", 128 * KIB),
    make_cpu_scenario(
        "fan-out",
        f"to {_SUBSCRIBER_COUNT} subscribers",
        FanOutLoad(_SUBSCRIBER_COUNT),
        DEMO,
        NODE.with_max_ratio(0.67),
        per="event delivered",
    ),
)
