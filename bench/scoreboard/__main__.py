"""Parses the command line and runs the drills."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from bench.common.constants import REPOSITORY_ROOT
from bench.common.errors import CheckError
from bench.common.options import make_subset_parser, parse_positive_integer
from bench.common.process import exit_on_sigterm, make_environment
from bench.harness.model import Server
from bench.harness.server_process import run_server

from .results import Result, add_sparse_result, format_table, render_timelines, replace_scoreboard
from .servers import COMPARED_SERVERS, LASTCALL, NODE_PEER, ComparedServer

SERVER_KEYS = [server.key for server in COMPARED_SERVERS]
OUTPUT_DIRECTORY = REPOSITORY_ROOT / "build/scoreboard"
REQUEST_OPTIONS = ("--path=/work", "--slow-path=/work?delay=1000")
# For most servers the wrapper check would test the start script.
BUSY_OPTIONS = ("--skip=wrapper",)
SPARSE_OPTIONS = ("--only=keep-alive", "--think-time=400ms-3s", "--delay=50ms", "--connections=64")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev scoreboard",
        description="Drills Lastcall and other servers, and writes each HTML and JSON report to build/scoreboard. "
        "With every server, it also rewrites the table in docs/drill.md, and docs/timeline.svg.",
    )
    parser.add_argument(
        "--servers",
        type=make_subset_parser(SERVER_KEYS),
        default=SERVER_KEYS,
        metavar="A,B",
        help=", ".join(SERVER_KEYS),
    )
    parser.add_argument(
        "--repeats", type=parse_positive_integer, default=10, help="runs of a check under load (default: %(default)s)"
    )
    parser.add_argument(
        "--parallel",
        type=parse_positive_integer,
        default=2,
        help="servers under busy load at once (default: %(default)s)",
    )
    return parser.parse_args()


async def run_drill(server: ComparedServer, report_name: str, drill_options: Sequence[str], app_port: int) -> Result:
    report, page = OUTPUT_DIRECTORY / f"{report_name}.json", OUTPUT_DIRECTORY / f"{report_name}.html"
    options = [*REQUEST_OPTIONS, *server.options, *drill_options, f"--json={report}", f"--html={page}"]
    title = server.get_full_title()
    print(f"Drilling {report_name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as temporary_directory:
        environment = make_environment({"TMPDIR": temporary_directory, "APP_PORT": str(app_port)})
        command = [LASTCALL, "drill", *options, "--", *server.command]
        drill = await asyncio.create_subprocess_exec(
            *command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        try:
            _, progress = await drill.communicate()
        finally:
            if drill.returncode is None:
                drill.terminate()
                await drill.wait()
    if drill.returncode not in (0, 1):
        raise CheckError(f"{title}: {progress.decode(errors='replace')}")
    return Result(title, json.loads(report.read_text()), page.read_text())


async def run_drills(
    servers: Sequence[ComparedServer], repeats: int, concurrency: int, app_port: int
) -> dict[str, Result]:
    """A sparse drill takes about 10 s a run and almost no CPU time, so `concurrency` does not apply."""
    busy_slots = asyncio.Semaphore(concurrency)

    async def run_busy_drill(server: ComparedServer) -> Result:
        async with busy_slots:
            return await run_drill(server, server.key, [*BUSY_OPTIONS, f"--repeats={repeats}"], app_port)

    async def run_both_drills(server: ComparedServer) -> tuple[str, Result]:
        sparse_drill = run_drill(server, f"{server.key}-sparse", [*SPARSE_OPTIONS, f"--repeats={repeats}"], app_port)
        busy, sparse = await asyncio.gather(run_busy_drill(server), sparse_drill)
        return server.key, add_sparse_result(busy, sparse)

    return dict(await asyncio.gather(*map(run_both_drills, servers)))


def main() -> None:
    options = parse_options()
    exit_on_sigterm("scoreboard")
    os.environ["PATH"] += ":/usr/sbin"  # Debian installs nginx and HAProxy outside an ordinary user's PATH.
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)

    cpus = os.sched_getaffinity(0)
    with run_server(Server("the proxies' app", NODE_PEER, max(cpus))) as app:
        servers = [server for server in COMPARED_SERVERS if server.key in options.servers]
        results = asyncio.run(run_drills(servers, options.repeats, options.parallel, app.port))

    conditions = (
        f"Each check under load ran {options.repeats} times, on {options.parallel} servers at a time, "
        f"under Linux with {len(cpus)} CPUs."
    )
    scoreboard = f"{format_table(list(results.values()))}\n\n{conditions}"
    print(scoreboard)
    if len(results) == len(COMPARED_SERVERS):
        manual = REPOSITORY_ROOT / "docs/drill.md"
        manual.write_text(replace_scoreboard(manual.read_text(), scoreboard))
        (REPOSITORY_ROOT / "docs/timeline.svg").write_text(
            render_timelines([results["go"], results["lastcall"]], "keep-alive")
        )


if __name__ == "__main__":
    try:
        main()
    except (CheckError, OSError) as error:
        sys.exit(f"scoreboard: {error}")
