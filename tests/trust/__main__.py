"""Parses the command line and runs the selected checks."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from bench.common.constants import PROGRAM_DIRECTORY
from bench.common.errors import FAILURES, SetupError, describe_error
from bench.common.options import make_subset_parser, parse_positive_integer
from bench.common.process import exit_on_sigterm

from . import balancer, chain, delay, distant, handoff, overload, soak, stops
from .abuses import ABUSES
from .service import Programs


def parse_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def parse_loss_percent(text: str) -> float:
    if not 0 < (percent := float(text)) <= 10:
        raise argparse.ArgumentTypeError(f"'{text}' is not above 0 and at most 10")
    return percent


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev trust",
        description="Checks a demo that it starts itself. Exits 1 on a violation, 2 if it cannot run.",
    )
    checks = parser.add_subparsers(dest="check", required=True, metavar="CHECK")

    def add_check(name: str, summary: str) -> argparse.ArgumentParser:
        check = checks.add_parser(name, help=summary, description=summary)
        check.add_argument(
            "--programs", type=Path, default=PROGRAM_DIRECTORY, help="a directory with lastcall and lastcall-demo"
        )
        check.add_argument(
            "--set",
            type=parse_setting,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a setting for the demo",
        )
        return check

    abuse_names = [abuse.name for abuse in ABUSES]
    overload_parser = add_check("overload", "Abusive clients, under a memory limit")
    overload_parser.add_argument(
        "--only", type=make_subset_parser(abuse_names), default=abuse_names, metavar="A,B", help=", ".join(abuse_names)
    )
    overload_parser.add_argument("--short", action="store_true", help="wait for no timeout, and shorten the stop")
    overload_parser.add_argument(
        "--rlimit", action="store_true", help="limit memory with an rlimit instead of a cgroup"
    )
    overload_parser.add_argument(
        "--parallel", type=parse_positive_integer, default=4, help="concurrent abuses (default: %(default)s)"
    )

    stops_parser = add_check("stops", "Stops and restarts under mixed traffic, where all counts must agree")
    stops_parser.add_argument(
        "--only",
        type=make_subset_parser(stops.SCENARIOS),
        default=stops.SCENARIOS,
        metavar="A,B",
        help=", ".join(stops.SCENARIOS) + "; the last three get a fifth of the rounds each",
    )
    delay_parser = add_check(
        "delay", "The same between two network namespaces, with delay and packet loss (needs root)"
    )
    delay_parser.add_argument(
        "--delay-ms", type=parse_positive_integer, default=50, help="in each direction (default: %(default)s)"
    )
    delay_parser.add_argument(
        "--loss-percent",
        type=parse_loss_percent,
        default=2,
        help="in each direction, in the packet-loss scenario (default: %(default)s)",
    )
    delay_parser.add_argument(
        "--only",
        type=make_subset_parser(list(delay.SCENARIOS)),
        default=delay.SCENARIOS,
        metavar="A,B",
        help=", ".join(delay.SCENARIOS),
    )
    for check, rounds, concurrency in ((stops_parser, 1000, 4), (delay_parser, 200, 8)):
        check.add_argument(
            "--rounds", type=parse_positive_integer, default=rounds, help="each ends in a stop (default: %(default)s)"
        )
        check.add_argument(
            "--first", type=parse_positive_integer, default=1, help="the first round's number, to repeat a round"
        )
        check.add_argument(
            "--parallel",
            type=parse_positive_integer,
            default=concurrency,
            help="concurrent rounds with busy clients (default: %(default)s)",
        )

    add_check("handoff", "Keep-alive connections that move from process to process under lastcall run")
    add_check("distant", "Single clients at a round trip of 800 ms, stopped at each step of a connection (needs root)")

    add_check("balancer", "A rolling update under the Kubernetes defaults, behind an HAProxy that is 12 s late")

    chain_parser = add_check("chain", "Two chained services that restart under load, where each call must run once")
    chain_parser.add_argument(
        "--restarts", type=parse_positive_integer, default=100, help="of each service (default: %(default)s)"
    )

    soak_parser = add_check("soak", "Long mixed traffic, where memory and descriptors must not grow")
    soak_parser.add_argument("--seconds", type=parse_positive_integer, default=1200, help="(default: %(default)s)")
    for check in (stops_parser, delay_parser, soak_parser):
        check.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    return parser.parse_args()


def run_check(options: argparse.Namespace) -> list[bool]:
    demo, command = (str(options.programs.resolve() / name) for name in ("lastcall-demo", "lastcall"))
    if missing_programs := [program for program in (demo, command) if not os.access(program, os.X_OK)]:
        raise SetupError(f"{missing_programs[0]} is not an executable file")
    programs = Programs(demo, command, dict(options.set))
    if options.check == "overload":
        return overload.run(
            overload.Options(programs, options.short, not options.rlimit), options.only, options.parallel
        )
    if options.check == "handoff":
        return asyncio.run(handoff.run(programs))
    if options.check == "distant":
        return distant.run(programs)
    if options.check == "balancer":
        return asyncio.run(balancer.run(programs))
    if options.check == "chain":
        return asyncio.run(chain.run(programs, options.restarts))
    if options.check == "soak":
        return asyncio.run(soak.run(programs, options.seconds, options.seed))
    numbers = range(options.first, options.first + options.rounds)
    if options.check == "stops":
        return asyncio.run(stops.run(programs, options.only, numbers, options.seed, options.parallel))
    delay_seconds, loss_rate = options.delay_ms / 1000, options.loss_percent / 100
    return delay.run(
        programs, delay.Options(options.only, numbers, options.seed, options.parallel, delay_seconds, loss_rate)
    )


def main() -> int:
    options = parse_options()
    exit_on_sigterm("trust")
    try:
        results = run_check(options)
    except (SetupError, *FAILURES) as error:
        print(f"trust: {describe_error(error)}", file=sys.stderr)
        return 2
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
