"""The random parameters of a round: one start of the service, its restarts and its stop, under traffic."""

import signal
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from random import Random

from .accounting import ClientCounts
from .network import Network
from .service import Service
from .traffic import MAX_THINK_SECONDS, MIXED_CLIENTS, SPARSE_CLIENTS, Client


class Mode(StrEnum):
    BARE = "bare"
    SUPERVISED = "supervised"
    PROXY = "proxy"


@dataclass(frozen=True)
class RoundPlan:
    number: int
    random: Random
    host: str
    mode: Mode
    uses_tls: bool
    settings: dict[str, str]
    restart_count: int
    stop_signal: signal.Signals
    # If true, some work outlasts the drain.
    overruns: bool
    # If true, the stop comes during one more restart.
    interrupts_restart: bool
    # Each signal comes after the minimum plus a random part of the window.
    min_signal_delay_seconds: float
    signal_window_seconds: float
    # The maximum time between a response and a busy client's next request.
    max_pause_seconds: float
    clients: Sequence[Client]
    # If set, the service and its clients are in different network namespaces.
    network: Network | None = None
    # This callback runs between the start and the traffic.
    before_traffic: Callable[["RoundPlan", Service, ClientCounts], Awaitable[None]] | None = None

    @property
    def is_sparse(self) -> bool:
        return self.clients is SPARSE_CLIENTS

    def __str__(self) -> str:
        traits = [self.mode, *["tls"] * self.uses_tls, *["sparse"] * self.is_sparse, self.stop_signal.name]
        settings = map("=".join, self.settings.items())
        return f"round {self.number} ({' '.join([*traits, f'restarts={self.restart_count}', *settings])})"


def generate_plan(
    number: int,
    seed: int,
    host: str,
    *,
    signal_window_seconds: float,
    max_pause_seconds: float,
    sparse_probability: float,
) -> RoundPlan:
    """The same `number` and `seed` give the same settings and the same signal times."""
    random = Random(f"{seed}/{number}")
    mode = random.choice(list(Mode))
    is_sparse = random.random() < sparse_probability
    # A sparse round takes seconds for each signal.
    restart_count = 0 if mode is Mode.BARE else random.choice((0, 1, 1) if is_sparse else (0, 1, 1, 2, 3))
    settings = {
        "LASTCALL_THREADS": random.choice("123"),
        "LAME_DUCK_MS": random.choice(("0", "0", "20")),
        "DRAIN_POLICY": random.choice(("finish", "finish", "reject")),
    }
    if restart_count:
        settings["STOP_FIRST"] = random.choice(("false", "false", "true"))
    if overruns := not restart_count and not is_sparse and random.random() < 0.1:
        settings |= {"GRACE_MS": "4000", "CLEANUP_MS": "2000"}
    # With STOP_FIRST no process would remain to serve the accept queue, which the supervisor reports as a loss.
    can_interrupt = mode is not Mode.BARE and not overruns and settings.get("STOP_FIRST") != "true"
    return RoundPlan(
        number=number,
        random=random,
        host=host,
        mode=mode,
        uses_tls=random.random() < 0.4,
        settings=settings,
        restart_count=restart_count,
        stop_signal=random.choice((signal.SIGTERM, signal.SIGTERM, signal.SIGINT)),
        overruns=overruns,
        interrupts_restart=can_interrupt and not is_sparse and random.random() < 0.4,
        # Each process must have observed its clients' reuse intervals before it gets a signal.
        min_signal_delay_seconds=2 * MAX_THINK_SECONDS + signal_window_seconds if is_sparse else 0,
        signal_window_seconds=signal_window_seconds,
        max_pause_seconds=max_pause_seconds,
        clients=SPARSE_CLIENTS if is_sparse else MIXED_CLIENTS,
    )
