"""The scenarios for request bodies: echoes, JSON, typed handlers, forms and multipart bodies, with their targets."""

import json
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlencode

from .cpu import make_cpu_sampler, make_cpu_scenario
from .model import Scenario
from .payloads import (
    JSON_CONTENT_TYPE,
    KIB,
    MIB,
    PARAGRAPH,
    JsonObject,
    describe_size,
    encode_json,
    format_size,
    get_connection_count,
    make_item,
    make_item_with_long_text,
    make_json_array,
    make_order,
    make_random_text,
    make_time_series,
)
from .servers import FEATURES, GO, NODE_FEATURES
from .wrk import WrkLoad

_BOUNDARY = "----WebKitFormBoundary7MA4YWxkTrZu0gW"


def make_post_load(target: str, request_body: str, expected_body: str, *headers: str) -> WrkLoad:
    return WrkLoad({target: expected_body}, headers, request_body, get_connection_count(len(request_body)))


def make_echo_load(size: int) -> WrkLoad:
    body = "x" * size
    return make_post_load("/echo", body, body)


def _make_echo_scenario(size: int, max_ratio: float | None = None) -> Scenario:
    servers = FEATURES, NODE_FEATURES.with_max_ratio(max_ratio)
    return make_cpu_scenario(
        f"body-{format_size(size)}", f"an echo of {describe_size(size)}", make_echo_load(size), *servers
    )


def _make_json_scenario(
    name: str, shape: str, target: str, make_element: Callable[[int], JsonObject], size: int, indent: int = 0
) -> Scenario:
    expected_body = make_json_array(make_element, size)
    request_body = json.dumps(json.loads(expected_body), indent=indent, ensure_ascii=False) if indent else expected_body
    load = make_post_load(target, request_body, expected_body, JSON_CONTENT_TYPE)
    if size >= MIB:
        load = replace(load, connection_count=1)
    title = f"{describe_size(size)} of JSON read into structs and written back: {shape}"
    return make_cpu_scenario(name, title, load, FEATURES, NODE_FEATURES.with_max_ratio(0.5))


def _make_typed_scenario(name: str, description: str, item: JsonObject) -> Scenario:
    expected_body = encode_json(item | {"id": 42, "stocked": True})
    typed_load, plain_load = (
        make_post_load(f"/{route}/42?stocked=true", encode_json(item), expected_body, JSON_CONTENT_TYPE)
        for route in ("typed", "plain")
    )
    hand_written = replace(FEATURES, name="hand-written", max_ratio=1.03, sampler=make_cpu_sampler(plain_load))
    title = f"a typed handler with a path, a query and a JSON body of {description}"
    return make_cpu_scenario(name, title, typed_load, FEATURES, hand_written)


def _make_form_scenario(name: str, description: str, item: JsonObject) -> Scenario:
    form = urlencode(item | {"stocked": encode_json(item["stocked"])}, doseq=True)
    load = make_post_load("/form", form, encode_json(item), "Content-Type: application/x-www-form-urlencoded")
    return make_cpu_scenario(
        name, f"a form of {description}, read into a struct and written as JSON", load, FEATURES, GO
    )


def _make_multipart_scenario(name: str, part_count: int, part_size: int) -> Scenario:
    parts = (
        f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="part{index}"; filename="{index}.bin"\r\n'
        f"Content-Type: application/octet-stream\r\n\r\n{make_random_text(part_size, str(index))}\r\n"
        for index in range(part_count)
    )
    content_type = f"Content-Type: multipart/form-data; boundary={_BOUNDARY}"
    body = f"{''.join(parts)}--{_BOUNDARY}--\r\n"
    load = make_post_load("/multipart", body, encode_json([part_size] * part_count), content_type)
    return make_cpu_scenario(name, f"a multipart body of {part_count} x {describe_size(part_size)}", load, FEATURES, GO)


_SMALL_ITEM = make_item(7)
_ITEM_WITH_MANY_TAGS = _SMALL_ITEM | {"tags": [f"tag {index}" for index in range(1000)]}

SCENARIOS = (
    _make_echo_scenario(64 * KIB),
    _make_echo_scenario(MIB),
    _make_echo_scenario(100 * MIB, max_ratio=0.5),
    _make_json_scenario("json-small", "one flat object", "/items", make_item, 100),
    _make_json_scenario("json-64k", "flat objects", "/items", make_item, 64 * KIB),
    _make_json_scenario("json-large", "flat objects", "/items", make_item, MIB),
    _make_json_scenario("json-text", "long strings with escapes", "/items", make_item_with_long_text, MIB),
    _make_json_scenario("json-numbers", "arrays of integers and doubles", "/series", make_time_series, MIB),
    _make_json_scenario("json-nested", "nested objects and maps", "/orders", make_order, MIB),
    _make_json_scenario("json-indented", "the same, sent with indentation", "/orders", make_order, 256 * KIB, indent=2),
    _make_typed_scenario("typed", "five fields", _SMALL_ITEM),
    _make_typed_scenario("typed-large", "1,000 strings", _ITEM_WITH_MANY_TAGS),
    _make_form_scenario("form", "six fields", _SMALL_ITEM),
    _make_form_scenario("form-many", "1,000 fields", _ITEM_WITH_MANY_TAGS),
    _make_form_scenario(
        "form-text", "64 KiB of text", _SMALL_ITEM | {"name": PARAGRAPH * (64 * KIB // len(PARAGRAPH))}
    ),
    _make_multipart_scenario("multipart", 3, KIB),
    _make_multipart_scenario("multipart-many", 200, 100),
    _make_multipart_scenario("multipart-large", 1, 4 * MIB),
)
