#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include <lastcall/http/json_write.hpp>

#include "drill/report/report_format.hpp"

namespace lastcall::drill {
namespace {

// The member names of these structs are the JSON keys that docs/drill.md documents.

struct check_json {
  std::string_view name;
  std::string_view result;
  std::string_view detail;
  std::string_view remedy;
  int runs = 0;
  request_counts requests;
  std::map<std::string, std::uint64_t> losses;
  std::optional<double> stop_ms;
  std::optional<int> exit_code;
  std::vector<std::string_view> output;
};

struct report_json {
  int exit_code = 0;
  std::optional<std::string> error;
  std::vector<std::string> command;
  std::string stop_signal;
  double deadline_ms = 0;
  double delay_ms = 0;
  double min_think_time_ms = 0;
  double max_think_time_ms = 0;
  int connections = 0;
  request_counts requests;
  std::uint64_t answered_at_start = 0;
  std::vector<check_json> checks;
  std::vector<std::string> notes;
  std::vector<std::string_view> output;
};

std::vector<std::string_view> get_line_texts(const std::deque<output_line>& lines) {
  return {std::from_range, lines | std::views::transform(&output_line::text)};
}

check_json make_check_json(const check_report& check) {
  check_json entry{.name = check.name,
                   .result = get_status_name(check.result.status),
                   .detail = check.result.detail,
                   .remedy = check.result.remedy,
                   .runs = check.run_count,
                   .requests = check.requests,
                   .losses = check.losses_by_reason};
  if (check.worst_run && check.worst_run->exit_status) {
    entry.stop_ms = to_milliseconds(check.worst_run->get_stop_duration());
    entry.exit_code = check.worst_run->exit_status->to_exit_code();
  }
  if (check.result.has_failed()) entry.output = get_line_texts(check.worst_run->last_output);
  return entry;
}

}  // namespace

std::string format_json(const drill_options& options, const drill_report& report) {
  const report_json document{.exit_code = report.get_exit_code(),
                             .error = report.error,
                             .command = options.command,
                             .stop_signal = os::get_signal_name(options.stop_signal),
                             .deadline_ms = to_milliseconds(options.deadline),
                             .delay_ms = to_milliseconds(options.one_way_delay),
                             .min_think_time_ms = to_milliseconds(options.think_time.min),
                             .max_think_time_ms = to_milliseconds(options.think_time.max),
                             .connections = options.connection_count,
                             .requests = report.count_requests(),
                             .answered_at_start = report.startup_response_count,
                             .checks = {std::from_range, report.checks | std::views::transform(make_check_json)},
                             .notes = report.notes,
                             .output = get_line_texts(report.last_output)};
  return to_json(document) + '\n';
}

}  // namespace lastcall::drill
