"""The scenarios for small HTTP/1.1 requests, with their targets."""

from dataclasses import replace

from bench.common import http1

from . import latency
from .access_log import LoggedLoad
from .cpu import Load, make_cpu_sampler, make_cpu_scenario
from .model import Scenario
from .payloads import BROWSER_HEADERS, GREETING_JSON, PLAINTEXT_BODY
from .servers import DEMO, FEATURES, FLOOR, GO, HTTPLIB, NGINX, NODE
from .wrk import WrkLoad

PLAINTEXT = WrkLoad({"/plaintext": PLAINTEXT_BODY})
PIPELINED = replace(PLAINTEXT, pipeline_depth=16)
NEW_CONNECTIONS = replace(PLAINTEXT, headers=(http1.CLOSE,))


def _make_feature_scenario(name: str, title: str, target: str, max_ratio: float | None = None) -> Scenario:
    return make_cpu_scenario(name, title, WrkLoad({target: PLAINTEXT_BODY}), FEATURES, FLOOR.with_max_ratio(max_ratio))


def _make_setting_scenario(name: str, setting: str, load: Load, max_ratio: float) -> Scenario:
    default_server = replace(DEMO, name="default", max_ratio=max_ratio, sampler=make_cpu_sampler(PLAINTEXT))
    return make_cpu_scenario(name, f"/plaintext with `{setting}`", load, DEMO.with_settings(setting), default_server)


SCENARIOS = (
    make_cpu_scenario(
        "plaintext",
        "/plaintext, keep-alive",
        PLAINTEXT,
        DEMO,
        FLOOR.with_max_ratio(1.08),
        *(peer.with_max_ratio(0.5) for peer in (GO, NODE, HTTPLIB)),
    ),
    make_cpu_scenario("pipelined", "/plaintext, pipelined x16", PIPELINED, DEMO, FLOOR.with_max_ratio(1.5), GO, NODE),
    make_cpu_scenario(
        "connect",
        "/plaintext, a new connection each",
        NEW_CONNECTIONS,
        DEMO,
        FLOOR.with_max_ratio(1.05),
        NGINX.with_max_ratio(1),
        GO,
        NODE,
    ),
    make_cpu_scenario("json", "/json", WrkLoad({"/json": GREETING_JSON}), DEMO, FLOOR, GO, NODE),
    make_cpu_scenario(
        "headers",
        "/plaintext with a browser's headers",
        replace(PLAINTEXT, headers=(*BROWSER_HEADERS, "Connection: keep-alive")),
        DEMO,
        FLOOR,
        GO,
        NODE,
    ),
    make_cpu_scenario(
        "coroutine", "a coroutine handler", WrkLoad({"/work": '{"ok":true}'}), DEMO, FLOOR.with_max_ratio(1.2)
    ),
    _make_feature_scenario("blocking", "a blocking handler", "/blocking", max_ratio=1.5),
    _make_feature_scenario("middleware", "three plain middleware", "/middleware/plain"),
    _make_feature_scenario("around", "those and a coroutine around the handler", "/middleware/around"),
    _make_feature_scenario("routes", "one of 1,000 routes, two parameters", "/api/kind617/4711/parts/lid"),
    _make_setting_scenario("metrics", "ADMIN_PORT=0", PLAINTEXT, max_ratio=1.03),
    _make_setting_scenario("access-log", "ACCESS_LOG=true", LoggedLoad(PLAINTEXT), max_ratio=1.1),
    Scenario(
        "latency",
        f"99th percentile of latency, /plaintext at a fixed {latency.REQUESTS_PER_SECOND:,} requests a second",
        "µs",
        (DEMO, FLOOR, GO, NODE, HTTPLIB, NGINX),
        latency.run_p99_sampler,
    ),
)
