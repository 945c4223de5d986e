#pragma once

// The output formats of a report. Each one escapes the text that comes from the service or from the command line.

#include <string>
#include <string_view>

#include "drill/options.hpp"
#include "drill/record.hpp"

namespace lastcall::drill {

/// Returns the table for a terminal, with a cause and a remedy for each failed check.
std::string format_table(const drill_report& report, bool use_color);
std::string format_json(const drill_options& options, const drill_report& report);
/// Returns one HTML page, which loads no resource and runs no script.
std::string format_html(const drill_options& options, const drill_report& report);
/// Returns an SVG image whose size does not grow with the number of requests. Requires `run.was_signalled()`.
std::string format_timeline(const run_record& run);

/// Returns `text` as valid UTF-8 with no control characters, which is safe for a terminal. Color codes are removed.
std::string sanitize_text(std::string_view text);
/// Returns `sanitize_text(text)` with HTML's special characters escaped.
std::string escape_html(std::string_view text);
/// Returns the service's command, quoted for a shell.
std::string format_command(const drill_options& options);
/// Describes the request, the load, the stop signal and the deadline. It omits the headers, which can hold secrets.
std::string format_conditions(const drill_options& options);
/// Returns a line such as "Checks: 2 passed, 1 failed, 1 not exercised."
std::string format_check_totals(const drill_report& report);
/// Returns a line such as "Requests: 947 answered (5 as it started), 29 turned away, 44 lost."
std::string format_request_totals(const drill_report& report);
/// Returns a line such as "Lost in 3 runs: 2 ended by a stream reset, 1 with status 502." Requires at least one loss.
std::string format_losses(const check_report& check);

/// Returns `span` in milliseconds, truncated to a whole number of microseconds.
inline double to_milliseconds(duration span) {
  return static_cast<double>(span / 1us) / 1000;
}

}  // namespace lastcall::drill
