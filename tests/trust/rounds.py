"""Runs many rounds concurrently, and prints their totals."""

import asyncio
import json
import signal
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import starmap
from pathlib import Path
from random import Random

from bench.common import tls
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import FAILURES, describe_error

from .accounting import (
    OVERRUNNING_JOB,
    OVERRUNNING_ORDER,
    ClientCounts,
    ServiceOutcome,
    count_cut_work,
    find_discrepancies,
)
from .results import print_result
from .round_plan import Mode, RoundPlan
from .service import Programs, Service, run_service
from .traffic import Traffic, make_request_client

# This approximates the demo's startup time.
_START_SECONDS = 0.015
# A report that is logged this long after the stop signal was sent is certainly part of the stop.
_SIGNAL_LATENCY_SECONDS = 0.5
# Sparse rounds use little CPU time, so they run in addition to the busy ones.
_SPARSE_CONCURRENCY = 12
# The interval between the first rounds' starts. A burst of starts and TLS handshakes would make the clients late.
_RAMP_UP_SECONDS = 0.1


@dataclass
class Round:
    plan: RoundPlan
    counts: ClientCounts = field(default_factory=ClientCounts)
    reported_cut_count: int = 0
    # The time of the stop signal, in seconds since the epoch.
    stop_time: float = 0
    # These two are valid during `run`.
    _programs: Programs = field(init=False)
    _directory: Path = field(init=False)

    async def run(self, programs: Programs) -> None:
        """Adds every failure to `counts.errors`."""
        plan = self.plan
        with tempfile.TemporaryDirectory() as directory:
            self._programs, self._directory = programs, Path(directory)
            settings = {**plan.settings, "JOURNAL": f"{directory}/journal", "CONTROL_SOCKET": f"{directory}/control"}
            settings |= self._prepare_directory(self._directory)
            settings |= tls.get_server_settings() if plan.uses_tls else {}
            # Many services compete with the one thread that runs every client, and that thread must not be late.
            wrapper = ["nice", *(plan.network.wrapper if plan.network else ())]
            if plan.mode is Mode.SUPERVISED:
                wrapper += [programs.command, "run", "--"]
            elif plan.mode is Mode.PROXY:
                # The app's log goes to a file, to keep its reports apart from the proxy's.
                wrapper += [
                    programs.command,
                    "run",
                    "--proxy",
                    "--",
                    "sh",
                    "-c",
                    'exec "$1" 2>>"$0"',
                    f"{directory}/log",
                ]
            try:
                async with run_service(
                    programs, plan.host, settings, wrapper, is_supervised=plan.mode is not Mode.BARE
                ) as service:
                    exit_code = await self._run_traffic(service)
                self._check_outcome(service, Path(directory), exit_code)
            except FAILURES as error:
                self.counts.errors.append(describe_error(error))

    def _prepare_directory(self, directory: Path) -> dict[str, str]:
        """Creates the files that a subclass needs, and returns its additional settings."""
        return {}

    async def _run_traffic(self, service: Service) -> int:
        """Returns the exit code."""
        plan = self.plan
        if plan.before_traffic:
            await plan.before_traffic(plan, service, self.counts)
        traffic = Traffic(
            address=service.address,
            random=Random(plan.random.random()),
            counts=self.counts,
            max_pause_seconds=plan.max_pause_seconds,
            uses_tls=plan.uses_tls,
            uses_proxy=plan.mode is Mode.PROXY,
            network=plan.network,
        )
        # The proxy cannot see the app's jobs.
        overrunning_lines = [OVERRUNNING_ORDER, *[OVERRUNNING_JOB] * (plan.mode is not Mode.PROXY)] * plan.overruns
        clients = [traffic.run_client(make_request_client(line), reconnect=False) for line in overrunning_lines]
        tasks = list(map(asyncio.create_task, [*clients, *map(traffic.run_client, plan.clients)]))
        try:
            await self._send_signals(service, traffic)
            exit_code = await service.wait_for_exit_code()
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await asyncio.gather(*tasks)
            return exit_code
        finally:
            for task in tasks:
                task.cancel()

    async def _wait_for_signal_time(self) -> None:
        plan = self.plan
        await asyncio.sleep(plan.min_signal_delay_seconds + plan.random.uniform(0, plan.signal_window_seconds))

    async def _restart(self, service: Service, traffic: Traffic) -> None:
        """Performs all the restarts of the plan."""
        for generation in range(2, self.plan.restart_count + 2):
            await self._wait_for_signal_time()
            service.send_signal(signal.SIGHUP)
            await service.wait_for_records("took over", generation)

    async def _send_signals(self, service: Service, traffic: Traffic) -> None:
        plan = self.plan
        await self._restart(service, traffic)
        await self._wait_for_signal_time()
        if plan.interrupts_restart:
            service.send_signal(signal.SIGHUP)
            await asyncio.sleep(plan.random.uniform(0, _START_SECONDS))
        traffic.is_stopping = True
        traffic.is_interrupted = plan.stop_signal is signal.SIGINT
        service.send_signal(plan.stop_signal)
        self.stop_time = time.time()

    def _check_outcome(self, service: Service, directory: Path, exit_code: int) -> None:
        plan = self.plan
        reports = service.find_records("stopped")
        app_reports = None
        if plan.mode is Mode.PROXY:
            app_lines = (directory / "log").read_text().splitlines()
            app_reports = [json.loads(line) for line in app_lines if '"message":"stopped"' in line]
        earliest_time = self.stop_time + _SIGNAL_LATENCY_SECONDS
        final_reports = [
            report
            for report in reports
            if report is reports[-1] or datetime.fromisoformat(report["time"]).timestamp() > earliest_time
        ]
        journal = (directory / "journal").read_text().splitlines()
        outcome = ServiceOutcome(journal, reports, final_reports, app_reports, exit_code)
        has_packet_loss = plan.network is not None and plan.network.loss_rate > 0
        self.counts.errors += find_discrepancies(self.counts, outcome, has_packet_loss=has_packet_loss)
        self.reported_cut_count = count_cut_work(reports).total()
        self._check_report_count(len(reports), journal.count("open"))

    def _check_report_count(self, report_count: int, start_count: int) -> None:
        """`start_count` is the number of demo processes that opened the journal."""
        plan = self.plan
        min_count = 1 if plan.mode is Mode.PROXY else 1 + plan.restart_count
        if not min_count <= report_count <= min_count + (plan.interrupts_restart and plan.mode is not Mode.PROXY):
            self.counts.errors.append(f"{report_count} reports, but {min_count} processes served the public port")


def _format_summary(rounds: Sequence[Round], seconds: float) -> str:
    plans = [round_.plan for round_ in rounds]
    all_counts = [round_.counts for round_ in rounds]
    return (
        f"{len(rounds):,} stops ({sum(plan.interrupts_restart for plan in plans):,} in a restart) and "
        f"{sum(plan.restart_count for plan in plans):,} restarts in {seconds:.0f} s, "
        f"{sum(bool(counts.errors) for counts in all_counts):,} with an error\n"
        f"     rounds: {sum(plan.uses_tls for plan in plans):,} over TLS, "
        f"{sum(plan.mode is Mode.PROXY for plan in plans):,} with --proxy, "
        f"{sum(plan.is_sparse for plan in plans):,} with sparse clients\n"
        f"     requests: {sum(counts.completed for counts in all_counts):,} completed "
        f"({sum(counts.orders for counts in all_counts):,} orders, "
        f"{sum(counts.jobs for counts in all_counts):,} jobs), "
        f"{sum(counts.rejected for counts in all_counts):,} rejected, "
        f"{sum(round_.reported_cut_count for round_ in rounds):,} reported as cut "
        f"({sum(counts.cut_orders + counts.cut_jobs for counts in all_counts):,} on purpose)\n"
        f"     connections: {sum(counts.refused_connections for counts in all_counts):,} refused; "
        f"{sum(counts.failed_after_arrival for counts in all_counts):,} failed after a request arrived, "
        f"{sum(counts.failed_before_arrival for counts in all_counts):,} before it did, and "
        f"{sum(counts.failed_without_request for counts in all_counts):,} with no request"
    )


async def run_rounds(name: str, rounds: Sequence[Round], programs: Programs, concurrency: int) -> bool:
    """`concurrency` limits the rounds with busy clients. Returns true if every round passed."""
    busy_slots, sparse_slots = asyncio.Semaphore(concurrency), asyncio.Semaphore(_SPARSE_CONCURRENCY)

    async def run_in_slot(index: int, current: Round) -> None:
        await asyncio.sleep(min(index, concurrency + _SPARSE_CONCURRENCY) * _RAMP_UP_SECONDS)
        async with sparse_slots if current.plan.is_sparse else busy_slots:
            await current.run(programs)

    tls.get_server_settings()  # The first call runs openssl, which would block the clients of other rounds.
    start_time = time.monotonic()
    await asyncio.gather(*starmap(run_in_slot, enumerate(rounds)))
    errors = [
        f"{round_.plan}: {'; '.join(dict.fromkeys(round_.counts.errors))}" for round_ in rounds if round_.counts.errors
    ]
    if (late_count := sum(round_.counts.late_sends for round_ in rounds)) > len(rounds) / 10:
        errors.insert(0, f"this machine is too busy: {late_count} clients overran the idle grace")
    return print_result(name, errors, _format_summary(rounds, time.monotonic() - start_time))
