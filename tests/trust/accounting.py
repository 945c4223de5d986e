"""Compares what the clients of one round observed with the handlers' journal, the stop reports and the exit code."""

import signal
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bench.common.errors import CheckError

from .service import Record

ORDER, JOB = "POST /orders", "POST /jobs"
# These outlast the drain, so they are always cut.
OVERRUNNING_ORDER, OVERRUNNING_JOB = f"{ORDER}?delay=30000", f"{JOB}?delay=30000"


@dataclass
class ClientCounts:
    completed: int = 0
    rejected: int = 0
    orders: int = 0
    jobs: int = 0
    cut_orders: int = 0
    cut_jobs: int = 0
    refused_connections: int = 0
    # WebSocket messages that crossed the close frame. The proxy reports those that it could not forward.
    unechoed_messages: int = 0
    # Connections that failed where that is allowed, as after packet loss. The three kinds are disjoint.
    failed_after_arrival: int = 0  # The server's open socket acknowledged a request, so a report must count it.
    failed_before_arrival: int = 0  # The request met a closed socket or a GOAWAY, or its outcome is unknown.
    failed_without_request: int = 0  # The failure was in a handshake, or after the last response.
    # The requests that were outstanding on those connections. Their handlers might have run.
    uncertain_requests: int = 0
    # Failures that were allowed only because this process was too late to send.
    late_sends: int = 0
    errors: list[str] = field(default_factory=list)

    def record_response(self, request_line: str, status: int) -> None:
        route = request_line.partition("?")[0]
        if status == 503:
            self.rejected += 1
        elif request_line == OVERRUNNING_ORDER and status >= 500:
            self.cut_orders += 1
        elif request_line == OVERRUNNING_ORDER or status != {JOB: 202, "GET /ws": 101}.get(route, 200):
            raise CheckError(f"{request_line} got status {status}")
        else:
            self.completed += 1
            self.orders += route == ORDER
            self.cut_jobs += request_line == OVERRUNNING_JOB
            self.jobs += route == JOB and request_line != OVERRUNNING_JOB


@dataclass(frozen=True)
class ServiceOutcome:
    journal: Sequence[str]
    # The stop reports of the processes that served the public port.
    reports: Sequence[Record]
    # The subset of `reports` that was certainly written during the stop, as opposed to an earlier restart.
    final_reports: Sequence[Record]
    # The stop reports of the processes behind the proxy, or None if there is no proxy.
    app_reports: Sequence[Record] | None
    exit_code: int


def count_cut_work(reports: Iterable[Record]) -> Counter[str]:
    cut: Counter[str] = Counter()
    for report in reports:
        for item in report.get("cut", []):
            cut[item["name"]] += item["count"]
    return cut


def _compare(name: str, actual: object, expected: object) -> list[str]:
    return [] if actual == expected else [f"{name}: {actual}, expected {expected}"]


def _compare_range(name: str, actual: int, minimum: int, maximum: int) -> list[str]:
    expected = minimum if minimum == maximum else f"{minimum} to {maximum}"
    return [] if minimum <= actual <= maximum else [f"{name}: {actual}, expected {expected}"]


def _check_journal(counts: ClientCounts, outcome: ServiceOutcome) -> list[str]:
    lines, uncertain_count = Counter(outcome.journal), counts.uncertain_requests
    errors = _compare_range("orders in the journal", lines["order"], counts.orders, counts.orders + uncertain_count)
    errors += _compare_range("jobs in the journal", lines["job"], counts.jobs, counts.jobs + uncertain_count)
    # The proxy can kill an app that is still busy with a request that was cut.
    if outcome.app_reports is None or not counts.cut_orders:
        errors += _compare("'closed' lines in the journal", lines["closed"], lines["open"])
        errors += _compare("the journal's last line", outcome.journal[-1], "closed")
        errors += _compare("cut by the app", dict(count_cut_work(outcome.app_reports or [])), {})
    return errors


def _check_reports(counts: ClientCounts, outcome: ServiceOutcome, *, has_packet_loss: bool) -> list[str]:
    def sum_field(name: str) -> int:
        return sum(report[name] for report in outcome.reports)

    cut = count_cut_work(outcome.reports)
    dropped_message_count = cut.pop("dropped messages of a WebSocket", 0)
    expected_cut = +Counter({ORDER: counts.cut_orders, "job": counts.cut_jobs})
    if outcome.app_reports is not None and counts.cut_orders and cut:
        expected_cut = Counter({cut.most_common(1)[0][0]: counts.cut_orders})  # The proxy does not know the routes.
    extra_cut_count = (cut - expected_cut).total()
    errors = _compare("missing from cut", dict(expected_cut - cut), {})
    errors += _compare_range("dropped WebSocket messages", dropped_message_count, 0, counts.unechoed_messages)
    if extra_cut_count < counts.failed_after_arrival:
        errors.append(f"{counts.failed_after_arrival} requests arrived and got no response, but cut is {dict(cut)}")
    # If acknowledgements are lost, the service has to count a response as cut although the client has it.
    if extra_cut_count > counts.uncertain_requests and not has_packet_loss:
        errors.append(f"cut: {dict(cut)}, expected {dict(expected_cut)}")

    finished = counts.completed + (counts.jobs if outcome.app_reports is None else 0)
    # Each uncertain request can also have spawned a job.
    max_finished = finished + 2 * counts.uncertain_requests
    errors += _compare_range("total_finished", sum_field("total_finished"), finished - extra_cut_count, max_finished)
    errors += _compare_range("total_failed", sum_field("total_failed"), 0, counts.uncertain_requests)
    min_rejected = counts.rejected - extra_cut_count
    max_rejected = counts.rejected + counts.uncertain_requests + counts.unechoed_messages
    errors += _compare_range("rejected", sum_field("rejected"), min_rejected, max_rejected)
    return errors + _compare("stuck", [item for report in outcome.reports for item in report.get("stuck", [])], [])


def _check_exit_codes(outcome: ServiceOutcome) -> list[str]:
    errors = [
        f"a report has exit_code 0 and cut {report['cut']}"
        for report in outcome.reports
        if "cut" in report and not report["exit_code"]
    ]
    # The supervisor passes on the exit code of an app that it had to kill.
    was_app_killed = outcome.app_reports is not None and outcome.exit_code == 128 + signal.SIGKILL
    exit_code = 1 if was_app_killed else outcome.exit_code
    if count_cut_work(outcome.final_reports):
        return errors + _compare("the exit code after a cut", exit_code, 1)
    # A cut by a retiring process changes the exit code only if it came during the stop.
    return errors + _compare_range("the exit code", exit_code, 0, int(bool(count_cut_work(outcome.reports))))


def find_discrepancies(counts: ClientCounts, outcome: ServiceOutcome, *, has_packet_loss: bool) -> list[str]:
    """If no connection failed and no packet was lost, every count must match exactly."""
    report_errors = _check_reports(counts, outcome, has_packet_loss=has_packet_loss)
    return _check_journal(counts, outcome) + report_errors + _check_exit_codes(outcome)
