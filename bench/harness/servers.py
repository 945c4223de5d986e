"""The servers that the scenarios compare. Lastcall's programs are found through PATH, which the command line sets."""

from dataclasses import replace

from bench.common.constants import REPOSITORY_ROOT

from .model import CLIENT_CPU, SERVER_UNDER_TEST, Server

# On one CPU, the just-in-time compiler of Node.js takes this long to reach a steady state.
JIT_WARM_UP_SECONDS = 3
_SCRIPT_DIRECTORY = REPOSITORY_ROOT / "bench/servers"


def make_node_server(script_name: str) -> Server:
    return Server("node", ("node", str(_SCRIPT_DIRECTORY / "node" / script_name)), warm_up_seconds=JIT_WARM_UP_SECONDS)


def make_supervised_server(app: Server, *options: str) -> Server:
    return replace(app, command=("lastcall", "run", *options, "--", *app.command))


def set_affinity(server: Server, *cpus: int) -> Server:
    return replace(server, command=("taskset", "--cpu-list", ",".join(map(str, cpus)), *server.command))


def add_upstreams(server: Server, app: Server, count: int = 1) -> Server:
    """The `count` processes of `app` run on the clients' CPU."""
    return replace(server, upstreams=(replace(app, name="upstream", cpu=CLIENT_CPU),) * count)


DEMO = Server(SERVER_UNDER_TEST, ("lastcall-demo",))
FEATURES = Server(SERVER_UNDER_TEST, ("lastcall-features",))
TWO_PROCESSES = Server("two-processes", (str(_SCRIPT_DIRECTORY / "two_processes.py"), *DEMO.command))
FLOOR = Server("floor", ("lastcall-floor",))
GO = Server("go", ("lastcall-go-peer",))
HTTPLIB = Server("httplib", ("lastcall-httplib-peer",))
NODE = make_node_server("server.ts")
NODE_FEATURES = make_node_server("features.ts")
H2O, HAPROXY, NGINX = (Server(name, (str(_SCRIPT_DIRECTORY / f"{name}.sh"),)) for name in ("h2o", "haproxy", "nginx"))
