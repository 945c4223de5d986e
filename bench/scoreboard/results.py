"""Converts the drills' JSON and HTML reports into the scoreboard table and the timeline image."""

import html
import re
from dataclasses import dataclass, replace
from typing import Any

from bench.common.errors import CheckError

SPARSE_COLUMN = "sparse keep-alive"
COLUMNS = (
    "exit",
    "in-flight",
    "keep-alive",
    SPARSE_COLUMN,
    "new-connections",
    "accept-queue",
    "half-sent",
    "idle",
    "http2",
    "repeated-signal",
    "deadline",
    "restart",
)


@dataclass(frozen=True)
class Result:
    title: str
    report: dict[str, Any]
    page: str


def add_sparse_result(result: Result, sparse: Result) -> Result:
    """Returns `result` with the only check of the drill with sparse clients as one more column."""
    (check,) = (check for check in sparse.report["checks"] if check["name"] == "keep-alive")
    requests = {
        outcome: count + sparse.report["requests"][outcome] for outcome, count in result.report["requests"].items()
    }
    checks = [*result.report["checks"], check | {"name": SPARSE_COLUMN}]
    return replace(result, report=result.report | {"checks": checks, "requests": requests})


def _format_cell(check: dict[str, Any]) -> str:
    if check["result"] == "failed":
        return f"**{lost:,} lost**" if (lost := check["requests"]["lost"]) else "**no**"
    return "yes" if check["result"] == "passed" else "n/a"


def format_table(results: list[Result]) -> str:
    rows = [["Server", "Passed", "Lost", "Answered", *COLUMNS], ["---", *["---:"] * 3, *[":---:"] * len(COLUMNS)]]
    for result in results:
        checks = {check["name"]: check for check in result.report["checks"]}
        outcomes = [check["result"] for check in checks.values()]
        passed, requests = outcomes.count("passed"), result.report["requests"]
        score = f"{passed} of {passed + outcomes.count('failed')}"
        cells = [_format_cell(checks[name]) for name in COLUMNS]
        rows.append([result.title, score, f"{requests['lost']:,}", f"{requests['answered']:,}", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def render_timelines(results: list[Result], check: str) -> str:
    """Returns an SVG image that stacks each server's timeline of `check`, as the drill rendered it."""
    parts, top, width = [], 0, 0
    for result in results:
        match = re.search(
            rf'<section id="{check}".*?<svg (.*?viewBox="0 0 (\d+) (\d+)".*?</svg>)', result.page, re.DOTALL
        )
        if not match:
            raise CheckError(f"{result.title} has no timeline of {check}")
        width, height = int(match[2]), int(match[3])
        title = html.escape(result.title.replace("`", ""))
        parts.append(f'<text x="16" y="{top + 26}" font-size="17" font-weight="600" fill="#1f2328">{title}</text>')
        parts.append(f'<svg y="{top + 34}" width="{width}" height="{height}" {match[1]}')
        top += 40 + height
    size = f'width="{width}" height="{top}"'
    attributes = (
        f'xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {top}" font-family="system-ui,sans-serif"'
    )
    return "\n".join([f"<svg {attributes}>", f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def replace_scoreboard(manual: str, scoreboard: str) -> str:
    before, start_marker, remainder = manual.partition("<!-- scoreboard -->\n")
    _, end_marker, after = remainder.partition("\n<!-- /scoreboard -->")
    if not end_marker:
        raise CheckError("docs/drill.md lacks the <!-- scoreboard --> and <!-- /scoreboard --> markers")
    return before + start_marker + scoreboard + end_marker + after
