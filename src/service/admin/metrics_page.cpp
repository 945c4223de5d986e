#include "service/admin/metrics_page.hpp"

#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "os/utf8.hpp"
#include "service/admin/metric_sample.hpp"
#include "service/admin/process_metrics.hpp"

namespace lastcall {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

ClientMetric make_latency_sample(const route_traffic& traffic, sample_labels labels) {
  ClientMetric sample{.label = std::move(labels), .histogram = {.sample_sum = traffic.total_latency.count()}};
  for (std::size_t bucket = 0; bucket < traffic.by_latency.size(); ++bucket) {
    sample.histogram.sample_count += traffic.by_latency[bucket];
    sample.histogram.bucket.emplace_back(sample.histogram.sample_count,
                                         bucket < latency_bounds.size()
                                             ? std::chrono::duration<double>{latency_bounds[bucket]}.count()
                                             : std::numeric_limits<double>::infinity());
  }
  return sample;
}

void add_traffic(std::vector<MetricFamily>& page, const server& main_server) {
  MetricFamily requests{"lastcall_requests_total", "Requests by route and status", MetricType::Counter};
  MetricFamily latency{"lastcall_request_duration_seconds",
                       "Time from the first byte of a request to its response head", MetricType::Histogram};
  MetricFamily running{"lastcall_requests_in_flight", "Handlers that are running", MetricType::Gauge};
  for (const auto& [matched_route, traffic] :
       std::views::zip(main_server.get_routes().get_routes(), main_server.get_traffic())) {
    if (traffic.running == 0 && traffic.by_status.empty()) continue;
    const sample_labels labels{{"method", matched_route->method}, {"route", matched_route->pattern}};
    running.metric.push_back(make_sample(traffic.running, labels));
    latency.metric.push_back(make_latency_sample(traffic, labels));
    for (const auto& [status, count] : traffic.by_status) {
      requests.metric.emplace_back(make_sample(count, labels)).label.emplace_back("code", std::to_string(status));
    }
  }
  page.append_range(std::array{std::move(requests), std::move(latency), std::move(running)} | std::views::as_rvalue);
  page.push_back({"lastcall_connections",
                  "Open connections",
                  MetricType::Gauge,
                  {make_sample(main_server.get_connection_count())}});
}

void add_work(std::vector<MetricFamily>& page, const work_tracker& work) {
  const auto add_metric = [&page](const char* name, const char* help, MetricType type, std::uint64_t count) {
    page.push_back({name, help, type, {make_sample(count)}});
  };
  const auto sum_counts = [](const std::vector<work_item>& items) {
    return std::ranges::fold_left(items | std::views::transform(&work_item::count), std::uint64_t{}, std::plus{});
  };
  using enum MetricType;
  const work_summary work_snapshot = work.get_summary();
  add_metric("lastcall_work_in_flight", "Requests, tasks, hooks and checks that a stop waits for", Gauge,
             sum_counts(work_snapshot.running));
  add_metric("lastcall_work_finished_total", "Requests and tasks that ran to completion", Counter,
             work_snapshot.counts.finished);
  add_metric("lastcall_work_failed_total", "Finished requests and tasks that threw or timed out", Counter,
             work_snapshot.counts.failed);
  add_metric("lastcall_work_rejected_total", "Requests and WebSocket messages that never ran", Counter,
             work_snapshot.counts.rejected);
  add_metric("lastcall_work_cut_total", "Work that a stop or a restart aborted", Counter, work.get_total_cut_count());
}

void add_health(std::vector<MetricFamily>& page, const health& current_health) {
  MetricFamily states{"lastcall_state", "1 for the state that the service is in", MetricType::Gauge};
  for (const state candidate : {state::starting, state::running, state::draining, state::closing, state::closed}) {
    states.metric.push_back(
        make_sample(candidate == current_health.state ? 1 : 0, {{"state", std::string{to_string(candidate)}}}));
  }
  MetricFamily checks{"lastcall_check_passing", "1 if the check passed when it last ran", MetricType::Gauge};
  for (const check_result& check : current_health.checks) {
    checks.metric.push_back(make_sample(check.status == check_status::passing ? 1 : 0,
                                        {{"check", check.name}, {"critical", check.critical ? "true" : "false"}}));
  }
  page.push_back(std::move(states));
  page.push_back(std::move(checks));
  page.push_back(
      {"lastcall_ready", "1 while /readyz passes", MetricType::Gauge, {make_sample(current_health.ready ? 1 : 0)}});
}

}  // namespace

response render_metrics_page(const lifecycle& source, const server& main_server, const user_metrics& custom_metrics,
                             std::uint64_t dropped_log_line_count, const supervisor_status& supervisor) {
  std::vector<MetricFamily> page = custom_metrics.collect();
  add_traffic(page, main_server);
  add_work(page, *source.get_work_tracker());
  add_health(page, source.health());
  page.push_back({"lastcall_log_lines_dropped_total",
                  "Log lines that were not written",
                  MetricType::Counter,
                  {make_sample(dropped_log_line_count)}});
  page.append_range(supervisor.collect());
  // A program may define a standard series itself, and Prometheus rejects a page that has one name twice.
  for (MetricFamily& family : collect_process_metrics()) {
    if (!std::ranges::contains(page, family.name, &MetricFamily::name)) page.push_back(std::move(family));
  }
  return {200, os::replace_invalid_utf8(prometheus::TextSerializer{}.Serialize(page)),
          "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace lastcall
