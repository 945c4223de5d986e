"""The servers that the scoreboard compares, and the signals that each needs."""

import re
from dataclasses import dataclass

from bench.common.constants import PROGRAM_DIRECTORY, REPOSITORY_ROOT
from bench.common.errors import CheckError
from bench.common.process import run_command

SERVER_DIRECTORY = REPOSITORY_ROOT / "bench/servers/graceful"
LASTCALL = str(PROGRAM_DIRECTORY / "lastcall")
PLAIN_APP = ("node", str(REPOSITORY_ROOT / "examples/node/server.ts"))
NODE_PEER = ("node", str(SERVER_DIRECTORY / "node.ts"))
GO_PEER = str(PROGRAM_DIRECTORY / "lastcall-go-graceful")
HTTPLIB_PEER = str(PROGRAM_DIRECTORY / "lastcall-httplib-peer")


@dataclass(frozen=True)
class ComparedServer:
    key: str
    title: str  # {} is replaced by the version.
    command: tuple[str, ...]
    version_command: tuple[str, ...]
    options: tuple[str, ...] = ()

    def get_full_title(self) -> str:
        output = run_command(*self.version_command, timeout_seconds=60)
        if not (version := re.search(r"\d+\.\d+", output)):
            raise CheckError(f"{self.version_command[0]} printed no version number")
        return self.title.format(version[0])


def _make_haproxy_server(key: str, title: str, *extra_settings: str) -> ComparedServer:
    signals = ("--stop-signal=USR1", "--restart-signal=USR2")
    return ComparedServer(
        key, title, (str(SERVER_DIRECTORY / "haproxy.sh"), *extra_settings), ("haproxy", "-v"), signals
    )


_DEMO = str(PROGRAM_DIRECTORY / "lastcall-demo")
_NODE_VERSION = ("node", "--version")
_LASTCALL_VERSION = (LASTCALL, "--version")

COMPARED_SERVERS = (
    ComparedServer("lastcall", "Lastcall", (_DEMO,), _LASTCALL_VERSION),
    ComparedServer("supervised", "Lastcall under `lastcall run`", (LASTCALL, "run", "--", _DEMO), _LASTCALL_VERSION),
    ComparedServer("go", "Go {}", (GO_PEER,), ("go", "version")),
    ComparedServer("node", "Node.js {}", NODE_PEER, _NODE_VERSION),
    ComparedServer("httplib", "cpp-httplib {}", (HTTPLIB_PEER,), ("pkg-config", "--modversion", "cpp-httplib")),
    ComparedServer(
        "nginx",
        "nginx {}",
        (str(SERVER_DIRECTORY / "nginx.sh"),),
        ("sh", "-c", "nginx -v 2>&1"),
        ("--stop-signal=QUIT", "--restart-signal=HUP"),
    ),
    _make_haproxy_server("haproxy", "HAProxy {}"),
    _make_haproxy_server("haproxy-idle", "HAProxy {}, `idle-close-on-response`", "option idle-close-on-response"),
    ComparedServer("caddy", "Caddy {}", (str(SERVER_DIRECTORY / "caddy.sh"),), ("caddy", "version")),
    ComparedServer("plain", "A plain Node.js app", PLAIN_APP, _NODE_VERSION),
    ComparedServer(
        "proxied",
        "That app under `lastcall run --proxy`",
        (LASTCALL, "run", "--proxy", "--", *PLAIN_APP),
        _NODE_VERSION,
    ),
)
