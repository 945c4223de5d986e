"""Compares the read route of examples/notes with Node.js and pg. PostgreSQL runs on the clients' CPU."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bench.common.constants import REPOSITORY_ROOT, TIMEOUT_SECONDS
from bench.common.errors import CheckError

from . import cpu
from .curl import run_curl
from .model import SERVER_UNDER_TEST, RunOptions, Scenario, Server
from .server_process import run_server
from .servers import make_node_server
from .wrk import WrkLoad

_TOKEN = "bench"
_TEXT = "Last orders at the bar, please"
_TARGET = "/notes/1"
_EXPECTED_BODY = json.dumps({"id": 1, "text": _TEXT, "words": len(_TEXT.split())}, separators=(",", ":"))
_NOTES = Server(SERVER_UNDER_TEST, ("lastcall-notes",))


@contextmanager
def _run_postgres() -> Iterator[str]:
    """Yields the URL of a new PostgreSQL server. The script stops the server when its stdin closes."""
    command = ["node", str(REPOSITORY_ROOT / "tests/examples/postgres.ts")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        if not child.stdout or not (url := child.stdout.readline().strip()):
            raise CheckError("PostgreSQL did not start")
        yield url


def _write_note(server: Server) -> None:
    """Creates a note, and waits for its background job, after which the response no longer changes."""
    with run_server(server) as process:
        run_curl("http1", process.port, "/notes", "--oauth2-bearer", _TOKEN, "--json", json.dumps({"text": _TEXT}))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while run_curl("http1", process.port, _TARGET) != _EXPECTED_BODY:
            if time.monotonic() > deadline:
                raise CheckError(f"the note's word count was not stored within {TIMEOUT_SECONDS} s")
            time.sleep(0.05)


@contextmanager
def _run_sampler(server: Server, options: RunOptions) -> Iterator[Callable[[], float]]:
    with _run_postgres() as url:
        settings = (f"DATABASE_URL={url}", f"API_TOKEN={_TOKEN}")
        _write_note(_NOTES.with_settings(*settings))
        sampler = cpu.make_cpu_sampler(WrkLoad({_TARGET: _EXPECTED_BODY}))
        with sampler(server.with_settings(*settings), options) as sample:
            yield sample


SCENARIO = Scenario(
    "notes",
    "Server CPU per request, reading one row from PostgreSQL",
    "µs",
    (_NOTES, make_node_server("notes.ts").with_max_ratio(0.67)),
    _run_sampler,
)
