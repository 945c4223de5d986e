"""Parses the command line and runs the selected scenarios."""

import argparse
import os
import shlex
import sys
import time
from dataclasses import replace
from pathlib import Path

from bench.common.constants import PROGRAM_DIRECTORY
from bench.common.errors import FAILURES, SetupError, describe_error
from bench.common.options import make_subset_parser, parse_positive_integer
from bench.common.process import exit_on_sigterm, raise_descriptor_limit

from . import (
    body_scenarios,
    file_scenarios,
    lifecycle_scenarios,
    notes,
    protocol_scenarios,
    proxy_scenarios,
    report,
    request_scenarios,
    scaling_scenarios,
)
from .http_load import CONNECTION_COUNT
from .idle_connections import LARGE_CONNECTION_COUNT
from .model import (
    CLIENT_CPU,
    MAX_SLOW_ROUND_COUNT,
    SERVER_CPU,
    SERVER_UNDER_TEST,
    RunOptions,
    Samples,
    Scenario,
    Server,
    run_rounds,
)
from .servers import JIT_WARM_UP_SECONDS

SCENARIOS = (
    *request_scenarios.SCENARIOS,
    *body_scenarios.SCENARIOS,
    *file_scenarios.SCENARIOS,
    *protocol_scenarios.SCENARIOS,
    *proxy_scenarios.SCENARIOS,
    *scaling_scenarios.SCENARIOS,
    notes.SCENARIO,
    *lifecycle_scenarios.SCENARIOS,
)
SERVERS = tuple(dict.fromkeys(server.name for scenario in SCENARIOS for server in scenario.servers))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures Lastcall and other servers. Exits 1 on an incorrect response or a socket error, "
        "but not on a missed target. In a list of names, * is a wildcard.",
    )
    for option, names in (("--scenarios", [scenario.name for scenario in SCENARIOS]), ("--servers", SERVERS)):
        parser.add_argument(option, type=make_subset_parser(names), default=names, metavar="A,B", help=", ".join(names))
    parser.add_argument(
        "--rounds",
        type=parse_positive_integer,
        default=7,
        help=f"samples of each server; at most {MAX_SLOW_ROUND_COUNT} in a slow scenario (default: %(default)s)",
    )
    slow_names = ", ".join(scenario.name for scenario in SCENARIOS if scenario.is_slow)
    parser.add_argument("--skip-slow", action="store_true", help=f"skip the slow scenarios: {slow_names}")
    parser.add_argument(
        "--ms", type=parse_positive_integer, default=300, help="duration of a CPU round (default: %(default)s)"
    )
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="an additional server for every scenario; it must listen on $PORT and serve /readyz",
    )
    parser.add_argument(
        "--programs",
        type=Path,
        action="append",
        default=[],
        metavar="DIRECTORY",
        help="where to search for Lastcall's programs before build/release/bin; it can be repeated",
    )
    parser.add_argument(
        "--before", type=Path, metavar="DIRECTORY", help="the programs of another build, to measure in the same rounds"
    )
    arguments = parser.parse_args()
    for directory in (*arguments.programs, arguments.before):
        if directory and not directory.is_dir():
            parser.error(f"'{directory}' is not a directory")
    if not any(select_servers(scenario, arguments) for scenario in SCENARIOS):
        parser.error("none of these scenarios runs on any of these servers")
    return arguments


def make_search_path(*directories: Path) -> str:
    return os.pathsep.join([*(str(directory.resolve()) for directory in directories), os.environ["PATH"]])


def select_servers(scenario: Scenario, arguments: argparse.Namespace) -> list[Server]:
    """Returns no servers if the scenario is not selected."""
    if scenario.name not in arguments.scenarios or (scenario.is_slow and arguments.skip_slow):
        return []
    servers = [server for server in scenario.servers if server.name in arguments.servers]
    if arguments.before:
        own_server = next(server for server in scenario.servers if server.name == SERVER_UNDER_TEST)
        servers.append(replace(own_server, name="before").with_settings(f"PATH={make_search_path(arguments.before)}"))
    for name, _, command in (peer.partition("=") for peer in arguments.peer):
        servers.append(Server(name, tuple(shlex.split(command)), warm_up_seconds=JIT_WARM_UP_SECONDS))
    return servers


def prepare_machine() -> None:
    """Pins the harness, and thus its load generators, to CLIENT_CPU."""
    if CLIENT_CPU == SERVER_CPU:
        raise SetupError("needs two CPUs, but has 1")
    os.sched_setaffinity(0, [CLIENT_CPU])
    raise_descriptor_limit(LARGE_CONNECTION_COUNT + 100)


def run_scenario(scenario: Scenario, servers: list[Server], options: RunOptions) -> Samples | None:
    """Prints the scenario's table, or its error. Returns None after an error."""
    print(f"\n## {scenario.name}: {scenario.title}\n", flush=True)
    start_time = time.monotonic()
    try:
        samples = run_rounds(scenario, servers, options)
    except FAILURES as error:
        print(f"FAILED: {describe_error(error)}", *getattr(error, "__notes__", ()), sep="\n")
        return None
    print(report.format_samples(scenario, samples))
    print(f"\nRounds: {len(samples[servers[0].name])}, in {time.monotonic() - start_time:.1f} s.")
    return samples


def main() -> int:
    arguments = parse_arguments()
    exit_on_sigterm("bench")
    try:
        prepare_machine()
    except SetupError as error:
        sys.exit(f"bench: {error}")
    os.environ["PATH"] = make_search_path(*arguments.programs, PROGRAM_DIRECTORY)
    options = RunOptions(arguments.rounds, arguments.ms / 1000)

    print(report.format_conditions(options, CONNECTION_COUNT))
    results = [
        (scenario, run_scenario(scenario, servers, options))
        for scenario in SCENARIOS
        if (servers := select_servers(scenario, arguments))
    ]
    print(f"\n## Summary\n\n{report.format_summary(results)}")
    return int(any(samples is None for _, samples in results))


if __name__ == "__main__":
    sys.exit(main())
