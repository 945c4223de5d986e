"""Runs many short rounds over loopback."""

from collections.abc import Sequence

from . import deploy_rounds
from .round_plan import generate_plan
from .rounds import Round, run_rounds
from .service import Programs, get_loopback_host

SCENARIOS = ("stops", *deploy_rounds.SCENARIOS)
# A round of the other scenarios starts several times as many processes, so they get this share of the rounds each.
_DEPLOY_ROUND_SHARE = 0.2


def _make_rounds(scenario: str, numbers: Sequence[int], seed: int) -> list[Round]:
    plans = [
        generate_plan(
            number,
            seed,
            get_loopback_host(number),
            signal_window_seconds=0.06,
            max_pause_seconds=0.01,
            sparse_probability=0.05,
        )
        for number in numbers
    ]
    if scenario == "stops":
        return list(map(Round, plans))
    return deploy_rounds.make_rounds(scenario, plans[: max(1, int(len(plans) * _DEPLOY_ROUND_SHARE))])


async def run(
    programs: Programs, scenarios: Sequence[str], numbers: Sequence[int], seed: int, concurrency: int
) -> list[bool]:
    return [
        await run_rounds(scenario, _make_rounds(scenario, numbers, seed), programs, concurrency)
        for scenario in scenarios
    ]
