"""The scenarios for files and for compression, with their targets."""

import atexit
import shutil
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

from .cpu import make_cpu_scenario
from .h2load import H2Load
from .http_load import HttpLoad
from .model import Scenario, Server, ServerProtocol
from .payloads import (
    KIB,
    MIB,
    describe_size,
    format_size,
    get_connection_count,
    make_item,
    make_json_array,
    make_random_text,
)
from .servers import FEATURES, H2O, NGINX, NODE_FEATURES
from .wrk import WrkLoad

# A server cannot trust the timestamps of a file that is younger than their resolution, so it would not cache it.
_MIN_FILE_AGE_SECONDS = 2


def _make_files(directory: str, size: int, count: int = 1) -> dict[str, str]:
    """Maps the path of each file, which is also its request target, to its content."""
    paths = (f"/{directory}/{format_size(size)}-{index}.bin" for index in range(count))
    return {path: make_random_text(size, path) for path in paths}


_FILES = {size: _make_files("files", size) for size in (KIB, 4 * KIB, 16 * KIB, 100 * KIB, MIB)}
_MANY_FILES = _make_files("files/many", 3 * KIB, 1000)
_STATIC_FILE = _make_files("static", 4 * KIB)
_DOCUMENTS = {
    size: {f"/compressed/{format_size(size)}.json": make_json_array(make_item, size)}
    for size in (4 * KIB, 64 * KIB, MIB)
}


@cache
def _create_document_root() -> tuple[str]:
    """Returns the setting that names the directory of all files. The first call creates it."""
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    root.chmod(0o755)  # If root starts h2o, it switches to another user.
    for files in (*_FILES.values(), _MANY_FILES, _STATIC_FILE, *_DOCUMENTS.values()):
        for target, content in files.items():
            path = root / target.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode())
    time.sleep(_MIN_FILE_AGE_SECONDS)
    return (f"DOCUMENT_ROOT={root}",)


def _make_scenario(
    name: str, title: str, load: HttpLoad, *peers: Server, protocol: ServerProtocol = "http1"
) -> Scenario:
    scenario = make_cpu_scenario(name, title, load, FEATURES, *peers, protocol=protocol)
    return replace(scenario, make_settings=_create_document_root)


def _make_http1_scenario(prefix: str, size: int, *peers: Server, protocol: ServerProtocol = "http1") -> Scenario:
    load = WrkLoad(_FILES[size], connection_count=get_connection_count(size))
    title = f"a file of {describe_size(size)} over {protocol}"
    return _make_scenario(f"{prefix}-{format_size(size)}", title, load, *peers, protocol=protocol)


def _make_http2_scenario(prefix: str, size: int, peer: Server, protocol: ServerProtocol = "http2") -> Scenario:
    load = H2Load(_FILES[size])
    if size > 16 * KIB:
        load = replace(load, connection_count=get_connection_count(size) // 2, stream_count=4)
    title = f"a file of {describe_size(size)} over {protocol}, {load.describe_concurrency()}"
    return _make_scenario(f"{prefix}-{format_size(size)}", title, load, peer, protocol=protocol)


def _make_compression_scenario(name: str, coding: str, level: int, size: int, peer: Server) -> Scenario:
    load = WrkLoad(
        _DOCUMENTS[size], (f"Accept-Encoding: {coding}",), connection_count=min(max(256 * KIB // size, 1), 64)
    )
    return _make_scenario(name, f"{describe_size(size)} of JSON in {coding} at level {level}", load, peer)


_SMALL_FILE_NGINX = NGINX.with_max_ratio(0.67)
_LEVEL_NGINX = NGINX.with_max_ratio(1)
_LEVEL_H2O = H2O.with_max_ratio(1)
# Debian does not enable this cache, which can serve a replaced file for a minute.
_CACHING_NGINX = replace(NGINX, name="nginx-cached").with_settings("OPEN_FILE_CACHE=max=1000")
_MANY_FILES_TITLE = f"{len(_MANY_FILES):,} different files of 3 KiB"

SCENARIOS = (
    _make_http1_scenario("file", KIB, _SMALL_FILE_NGINX),
    _make_http1_scenario("file", 4 * KIB, _SMALL_FILE_NGINX, _CACHING_NGINX),
    _make_http1_scenario("file", 16 * KIB, _LEVEL_NGINX),
    _make_http1_scenario("file", 100 * KIB, _LEVEL_NGINX),
    _make_http1_scenario("file", MIB, _LEVEL_NGINX),
    _make_scenario("file-many", f"{_MANY_FILES_TITLE} over http1", WrkLoad(_MANY_FILES), _SMALL_FILE_NGINX),
    _make_scenario(
        "file-static", "a file of 4 KiB in `lc::static_directory`", WrkLoad(_STATIC_FILE), _SMALL_FILE_NGINX
    ),
    _make_http1_scenario("file-tls", 100 * KIB, _LEVEL_NGINX, protocol="tls"),
    _make_http1_scenario("file-tls", MIB, _LEVEL_NGINX, protocol="tls"),
    _make_http2_scenario("file-http2", 4 * KIB, _LEVEL_H2O),
    _make_http2_scenario("file-http2", 100 * KIB, H2O),
    _make_http2_scenario("file-http2", MIB, H2O),
    _make_scenario(
        "file-http2-many", f"{_MANY_FILES_TITLE} over http2", H2Load(_MANY_FILES), _LEVEL_H2O, protocol="http2"
    ),
    _make_http2_scenario("file-http2-tls", 4 * KIB, _LEVEL_H2O, "http2-tls"),
    _make_http2_scenario("file-http2-tls", MIB, H2O, "http2-tls"),
    *(
        _make_compression_scenario(f"{name}{suffix}", coding, level, size, peer)
        for name, coding, level, peer in (
            ("gzip", "gzip", 6, _LEVEL_NGINX),
            ("brotli", "br", 4, NGINX),
            ("zstd", "zstd", 3, NODE_FEATURES),
        )
        for suffix, size in (("-small", 4 * KIB), ("", 64 * KIB), ("-large", MIB))
    ),
)
