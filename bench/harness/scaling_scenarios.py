"""The scenarios that show whether CPU time per request stays flat with more event loops."""

from dataclasses import replace

from .access_log import LoggedLoad
from .cpu import Load, make_cpu_scenario
from .model import CLIENT_CPU, SERVER_CPU, Scenario
from .request_scenarios import PIPELINED, PLAINTEXT
from .servers import DEMO, TWO_PROCESSES, set_affinity

_ONE_LOOP = replace(DEMO, name="one-loop")


def _make_loop_scenario(name: str, title: str, load: Load, *settings: str) -> Scenario:
    """Two loops can contend only on two CPUs, so these servers share the clients' CPU too.

    That changes how many requests each wake-up finds. Two processes with one loop each are affected equally and share
    no memory, so the ratio to them isolates the cost of whatever the loops share.
    """
    servers = (
        set_affinity(server.with_settings(*settings), SERVER_CPU, CLIENT_CPU)
        for server in (DEMO.with_settings("THREADS=2"), _ONE_LOOP, TWO_PROCESSES)
    )
    return make_cpu_scenario(name, f"two event loops on both CPUs, {title}", load, *servers)


SCENARIOS = (
    _make_loop_scenario("loops", "/plaintext", PLAINTEXT),
    _make_loop_scenario("loops-pipelined", "pipelined x16", PIPELINED),
    _make_loop_scenario("loops-metrics", "pipelined x16, with metrics", PIPELINED, "ADMIN_PORT=0"),
    _make_loop_scenario(
        "loops-access-log", "with metrics and the access log", LoggedLoad(PLAINTEXT), "ADMIN_PORT=0", "ACCESS_LOG=true"
    ),
    make_cpu_scenario("threads", "four event loops on one CPU", PLAINTEXT, DEMO.with_settings("THREADS=4"), _ONE_LOOP),
)
