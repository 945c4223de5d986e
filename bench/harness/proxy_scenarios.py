"""The scenarios for the proxy and the HTTP client, with their targets. The app behind them is on the clients' CPU."""

from .body_scenarios import make_post_load
from .cpu import make_cpu_scenario
from .h2load import H2Load
from .http_load import HttpLoad
from .model import CLIENT_CPU, Scenario, Server, ServerProtocol
from .payloads import GREETING_JSON, KIB, MIB, get_connection_count
from .request_scenarios import PLAINTEXT
from .servers import DEMO, FEATURES, GO, NGINX, NODE, add_upstreams, make_supervised_server, set_affinity
from .wrk import WrkLoad

# The target maximums for the ratio of the proxy's CPU time to nginx's.
_SMALL_BODY_RATIO = 0.85
_LARGE_BODY_RATIO = 0.5


def _make_download_load(size: int, path: str = "/bytes") -> WrkLoad:
    return WrkLoad({f"{path}?n={size}": "x" * size}, connection_count=get_connection_count(size))


def _make_upload_load(size: int) -> WrkLoad:
    return make_post_load("/upload", "x" * size, str(size))


def _make_proxy_scenario(
    name: str,
    title: str,
    load: HttpLoad,
    max_ratio: float | None = None,
    *,
    app: Server = DEMO,
    worker_count: int = 1,
    protocol: ServerProtocol = "http1",
) -> Scenario:
    options = (f"--workers={worker_count}",) if worker_count > 1 else ()
    proxy = make_supervised_server(set_affinity(app, CLIENT_CPU), "--proxy", *options)
    nginx = add_upstreams(NGINX.with_max_ratio(max_ratio), app, worker_count)
    return make_cpu_scenario(name, title, load, proxy, nginx, protocol=protocol, per="proxied request")


def _make_client_scenario(name: str, title: str, load: HttpLoad, max_ratio: float | None = None) -> Scenario:
    servers = FEATURES, GO.with_max_ratio(max_ratio), NODE.with_max_ratio(max_ratio)
    title = f"a handler that calls an upstream and {title}"
    return make_cpu_scenario(name, title, load, *(add_upstreams(server, DEMO) for server in servers))


SCENARIOS = (
    _make_proxy_scenario("proxy", "/plaintext", PLAINTEXT, _SMALL_BODY_RATIO),
    _make_proxy_scenario("proxy-4k", "responses of 4 KiB", _make_download_load(4 * KIB), _SMALL_BODY_RATIO),
    _make_proxy_scenario("proxy-100k", "responses of 100 KiB", _make_download_load(100 * KIB), _LARGE_BODY_RATIO),
    _make_proxy_scenario("proxy-large", "responses of 1 MiB", _make_download_load(MIB), _LARGE_BODY_RATIO),
    _make_proxy_scenario(
        "proxy-10m", "responses of 10 MiB", _make_download_load(10 * MIB, "/download"), _LARGE_BODY_RATIO
    ),
    _make_proxy_scenario(
        "proxy-chunked",
        "chunked responses of 1 MiB",
        _make_download_load(MIB, "/chunks"),
        _LARGE_BODY_RATIO,
        app=FEATURES,
    ),
    _make_proxy_scenario("proxy-upload-1k", "uploads of 1 KiB", _make_upload_load(KIB), _SMALL_BODY_RATIO),
    _make_proxy_scenario("proxy-upload-100k", "uploads of 100 KiB", _make_upload_load(100 * KIB), _LARGE_BODY_RATIO),
    _make_proxy_scenario("proxy-upload-1m", "uploads of 1 MiB", _make_upload_load(MIB), _LARGE_BODY_RATIO),
    _make_proxy_scenario("proxy-upload-10m", "uploads of 10 MiB", _make_upload_load(10 * MIB), _LARGE_BODY_RATIO),
    _make_proxy_scenario("proxy-tls-1m", "responses of 1 MiB over TLS", _make_download_load(MIB), protocol="tls"),
    _make_proxy_scenario("proxy-tls-upload-1m", "uploads of 1 MiB over TLS", _make_upload_load(MIB), protocol="tls"),
    _make_proxy_scenario(
        "proxy-http2",
        "/plaintext over http2, 16 connections of 4 streams",
        H2Load(PLAINTEXT.expected_bodies, stream_count=4),
        _SMALL_BODY_RATIO,
        protocol="http2",
    ),
    _make_proxy_scenario("proxy-workers-4", "/plaintext from 4 workers", PLAINTEXT, _SMALL_BODY_RATIO, worker_count=4),
    _make_proxy_scenario(
        "proxy-workers-16", "/plaintext from 16 workers", PLAINTEXT, _SMALL_BODY_RATIO, worker_count=16
    ),
    _make_client_scenario("call", "passes its JSON on", WrkLoad({"/call": GREETING_JSON}), max_ratio=0.5),
    _make_client_scenario("call-64k", "relays 64 KiB", _make_download_load(64 * KIB)),
    _make_client_scenario("call-1m", "relays 1 MiB", _make_download_load(MIB)),
)
