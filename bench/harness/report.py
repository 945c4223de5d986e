"""Formats samples as Markdown tables."""

import math
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .model import SERVER_UNDER_TEST, RunOptions, Samples, Scenario

Row = tuple[str, ...]


def _format_table(header: Row, rows: list[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    separator = tuple("-" * width for width in widths)
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (header, separator, *rows))


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def _format_median_and_range(values: list[float]) -> Row:
    return _format_number(median(values)), f"{_format_number(min(values))} to {_format_number(max(values))}"


def _compute_ratios(samples: Samples) -> Samples:
    """Returns Lastcall's result divided by that of each other server.

    It divides round by round, because only adjacent samples were taken under the same machine conditions.
    """
    return {
        name: [
            own / other if other else math.inf for own, other in zip(samples[SERVER_UNDER_TEST], values, strict=True)
        ]
        for name, values in samples.items()
        if name != SERVER_UNDER_TEST and SERVER_UNDER_TEST in samples
    }


def format_conditions(options: RunOptions, connection_count: int) -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} CPUs, {gibibytes:.0f} GiB, "
        f"Linux {platform.release()}, load average {os.getloadavg()[0]:.2f} at the start.\n"
        f"The server has one thread on one CPU; its clients have another, on loopback. "
        f"Medians of {options.round_count} interleaved rounds; CPU rounds last {options.round_seconds} s, "
        f"with {connection_count} connections unless stated."
    )


def format_samples(scenario: Scenario, samples: Samples) -> str:
    header: Row = ("server", scenario.unit, "range")
    rows = {name: (name, *_format_median_and_range(values)) for name, values in samples.items()}
    if ratios := _compute_ratios(samples):
        header += (f"{SERVER_UNDER_TEST} ÷ server", "range")
        for name in rows:
            rows[name] += _format_median_and_range(ratios[name]) if name in ratios else ("", "")
    return _format_table(header, list(rows.values()))


def _evaluate_target(value: float, limit: float | None) -> Row:
    return ("", "") if limit is None else (f"at most {limit:g}", "met" if value <= limit else "MISSED")


def _summarize_scenario(scenario: Scenario, samples: Samples | None) -> Iterator[Row]:
    """Yields a row for each server that Lastcall is compared with, and one for a target that needs no comparison."""
    if samples is None:
        yield "", "", "", scenario.guarantee or "no errors", "FAILED"
        return
    if SERVER_UNDER_TEST not in samples:
        return
    medians = {name: f"{_format_number(median(values))} {scenario.unit}" for name, values in samples.items()}
    own_median, ratios = medians[SERVER_UNDER_TEST], _compute_ratios(samples)
    if scenario.guarantee:
        yield own_median, "", "", scenario.guarantee, "met"
    elif scenario.limit is not None or not ratios:
        yield own_median, "", "", *_evaluate_target(median(samples[SERVER_UNDER_TEST]), scenario.limit)
    max_ratios = {server.name: server.max_ratio for server in scenario.servers}
    for name, values in ratios.items():
        ratio = median(values)
        yield (
            own_median,
            f"{name} {medians[name]}",
            _format_number(ratio),
            *_evaluate_target(ratio, max_ratios.get(name)),
        )


def format_summary(results: list[tuple[Scenario, Samples | None]]) -> str:
    """In `results`, a scenario that failed has None in place of its samples."""
    rows = [(scenario.name, *row) for scenario, samples in results for row in _summarize_scenario(scenario, samples)]
    return _format_table(("scenario", SERVER_UNDER_TEST, "other server", "ratio", "target", "result"), rows)
