"""Rounds whose restarts use workers, connection handoff or rollback. Their counts must agree as in any other round."""

import asyncio
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.common import http1
from bench.common.connection import Connection
from bench.common.constants import TIMEOUT_SECONDS
from bench.common.errors import CheckError, expect_equal
from bench.common.process import make_environment

from .round_plan import Mode, RoundPlan
from .rounds import Round
from .service import Service
from .traffic import MIXED_CLIENTS, Traffic


@dataclass
class DeployRound(Round):
    """A round that drives the supervisor with the `lastcall` command."""

    async def _run_command(self, *arguments: str) -> tuple[int, str]:
        """Returns the exit code and the output."""
        result = await asyncio.to_thread(
            subprocess.run,
            [self._programs.command, *arguments],
            env=make_environment({"CONTROL_SOCKET": str(self._directory / "control")}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout.strip()

    async def _expect_success(self, *arguments: str) -> str:
        exit_code, output = await self._run_command(*arguments)
        expect_equal(f"the exit code of lastcall {arguments[0]} ({output})", exit_code, 0)
        return output

    async def _list_pids(self, state: str) -> set[int]:
        status: dict[str, Any] = json.loads(await self._expect_success("status", "--json"))
        workers = [worker for generation in status["generations"] for worker in generation["workers"]]
        return {worker["pid"] for worker in workers if worker["state"] == state}

    async def _send_request(self, connection: Connection, request_line: str) -> http1.Response:
        response = await http1.send_request(connection, request_line)
        if response.status == 503:
            self.counts.rejected += 1
        else:
            self.counts.completed += 1
        return response

    def _check_report_count(self, report_count: int, start_count: int) -> None:
        expected_count = 1 if self.plan.mode is Mode.PROXY else start_count
        if report_count != expected_count:
            self.counts.errors.append(f"{report_count} reports, but {expected_count} processes served the public port")


class WorkerRound(DeployRound):
    """Each restart must replace every worker."""

    async def _restart(self, service: Service, traffic: Traffic) -> None:
        for _ in range(self.plan.restart_count):
            await self._wait_for_signal_time()
            old_pids = await self._list_pids("serving")
            await self._expect_success("restart")
            new_pids = await self._list_pids("serving")
            expect_equal("the workers that served before and after a restart", old_pids & new_pids, set())
            if len(new_pids) < int(self.plan.settings["LASTCALL_WORKERS"]):
                raise CheckError(f"only {len(new_pids)} workers served after a restart")


class HandoffRound(DeployRound):
    """One connection must stay open, and be served by every generation in turn."""

    async def _restart(self, service: Service, traffic: Traffic) -> None:
        with await Connection.open(service.address) as connection:
            for restart_index in range(self.plan.restart_count + 1):
                if restart_index > 0:
                    await self._wait_for_signal_time()
                    await self._expect_success("restart", "--wait")
                response = await self._send_request(connection, "GET /pid")
                expect_equal("whether the response closed the connection", response.closes_connection, False)
                expect_equal("the pid that responded", {int(response.body)}, await self._list_pids("serving"))


class RollbackRound(DeployRound):
    """Each release is rolled back, by hand or for responding with 500. The first processes must then serve again."""

    def _prepare_directory(self, directory: Path) -> dict[str, str]:
        (directory / "status").write_text("200")
        return {"FAULTS": "true", "FAULT_STATUS_FILE": str(directory / "status")}

    async def _restart(self, service: Service, traffic: Traffic) -> None:
        first_pids = await self._list_pids("serving")
        for _ in range(self.plan.restart_count):
            await self._wait_for_signal_time()
            is_faulty = self.plan.random.random() < 0.5
            (self._directory / "status").write_text("500" if is_faulty else "200")
            restart = asyncio.create_task(self._run_command("restart"))
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await (self._provoke_errors(traffic, restart) if is_faulty else self._roll_back(restart))
                exit_code, output = await restart
            if exit_code == 0:
                raise CheckError(f"a restart that was rolled back exited with code 0: {output}")
            expect_equal("the pids that serve after a rollback", await self._list_pids("serving"), first_pids)

    async def _roll_back(self, restart: asyncio.Task[tuple[int, str]]) -> None:
        while not restart.done():
            status = json.loads(await self._expect_success("status", "--json"))
            states = [generation["state"] for generation in status["generations"]]
            # In the window, the old generation is a standby, or serves beside a canary.
            if "standby" in states or ("LASTCALL_CANARY" in self.plan.settings and states.count("serving") == 2):
                break
        await self._wait_for_signal_time()
        await self._expect_success("rollback")

    async def _provoke_errors(self, traffic: Traffic, restart: asyncio.Task[tuple[int, str]]) -> None:
        # The other clients' requests succeed, so each batch is large enough to raise the rate of errors clearly.
        async def send_batch() -> None:
            with await Connection.open(traffic.address) as connection:
                if traffic.uses_tls:
                    await connection.start_tls("http/1.1")
                for _ in range(10):
                    if (await self._send_request(connection, "GET /fault/status")).closes_connection:
                        return

        while not restart.done():
            await asyncio.gather(*(send_batch() for _ in range(8)))


def _make_worker_round(plan: RoundPlan) -> Round:
    settings = {"LASTCALL_WORKERS": plan.random.choice("234"), "LASTCALL_MAX_SURGE": plan.random.choice("12")}
    if plan.random.random() < 0.3:
        settings["LASTCALL_MAX_REQUESTS"] = "50"
    return WorkerRound(replace(plan, mode=Mode.PROXY, settings=plan.settings | settings))


def _make_handoff_round(plan: RoundPlan) -> Round:
    return HandoffRound(replace(plan, mode=Mode.SUPERVISED, uses_tls=False))


def _make_rollback_round(plan: RoundPlan) -> Round:
    mode = plan.random.choice((Mode.SUPERVISED, Mode.PROXY))
    settings = {"LASTCALL_ROLLBACK_WINDOW": "1m"}
    if mode is Mode.PROXY:
        settings["LASTCALL_WORKERS"] = plan.random.choice("12")
        if plan.random.random() < 0.3:
            settings["LASTCALL_CANARY"] = "50"
    return RollbackRound(replace(plan, mode=mode, settings=plan.settings | settings))


_ROUND_FACTORIES = {"workers": _make_worker_round, "handoff": _make_handoff_round, "rollback": _make_rollback_round}
SCENARIOS = tuple(_ROUND_FACTORIES)


def make_rounds(scenario: str, plans: Sequence[RoundPlan]) -> list[Round]:
    """Adapts `plans` to `scenario`. Each round has at least one restart, and no work that outlasts the drain."""
    return [
        _ROUND_FACTORIES[scenario](
            replace(
                plan,
                settings={name: plan.settings[name] for name in ("LASTCALL_THREADS", "LAME_DUCK_MS", "DRAIN_POLICY")},
                restart_count=plan.random.randint(1, 3),
                overruns=False,
                interrupts_restart=False,
                min_signal_delay_seconds=0,
                clients=MIXED_CLIENTS,
            )
        )
        for plan in plans
    ]
