// The text that the table and the HTML page share.

#include "drill/report/report_format.hpp"

#include <algorithm>
#include <cassert>
#include <cctype>
#include <format>

#include "os/utf8.hpp"

namespace lastcall::drill {
namespace {

/// Returns the length of the ANSI color code at the start of `text`, or 0 if there is none.
std::size_t get_color_code_length(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  const std::size_t final_index = text.find_first_not_of("0123456789;", 2);
  return final_index != std::string_view::npos && text[final_index] == 'm' ? final_index + 1 : 0;
}

std::string quote_for_shell(std::string_view argument) {
  const auto is_shell_safe = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::string_view{"%+,-./:=@_{}"}.contains(static_cast<char>(byte));
  };
  if (!argument.empty() && std::ranges::all_of(argument, is_shell_safe)) return std::string{argument};
  std::string quoted = "'";
  for (const char character : argument) quoted += character == '\'' ? std::string{R"('\'')"} : std::string{character};
  return quoted + '\'';
}

}  // namespace

std::string sanitize_text(std::string_view text) {
  const std::string valid_text = os::replace_invalid_utf8(text);
  std::string output;
  for (std::string_view rest = valid_text; !rest.empty();) {
    if (const std::size_t color_code_length = get_color_code_length(rest); color_code_length > 0) {
      rest.remove_prefix(color_code_length);
      continue;
    }
    const auto byte = static_cast<unsigned char>(rest.front());
    const bool is_c1_control = byte == 0xc2 && static_cast<unsigned char>(rest[1]) < 0xa0;
    const bool is_control = byte < ' ' || byte == 0x7f || is_c1_control;
    output += byte == '\t' || byte == '\n' ? " " : is_control ? "\uFFFD" : rest.substr(0, 1);
    rest.remove_prefix(is_c1_control ? 2 : 1);
  }
  return output;
}

std::string escape_html(std::string_view text) {
  std::string html;
  for (const char character : sanitize_text(text)) {
    html += std::string_view{"<>&\"'"}.contains(character) ? std::format("&#{:d};", character) : std::string{character};
  }
  return html;
}

std::string format_command(const drill_options& options) {
  std::string line;
  for (const std::string& argument : options.command) {
    if (!line.empty()) line += ' ';
    line += quote_for_shell(argument);
  }
  return line;
}

std::string format_conditions(const drill_options& options) {
  const auto [min_pause, max_pause] = options.think_time;
  const std::string think_time =
      min_pause == max_pause ? to_text(min_pause) : std::format("{} to {}", to_text(min_pause), to_text(max_pause));
  return std::format(
      "{} {} from {} clients, with a one-way delay of {:g} ms and a think time of {}. "
      "The stop signal is {}, and the deadline is {}.",
      options.request.method, options.request.target, options.connection_count, to_milliseconds(options.one_way_delay),
      think_time, os::get_signal_name(options.stop_signal), to_text(options.deadline));
}

std::string format_check_totals(const drill_report& report) {
  return std::format("Checks: {} passed, {} failed, {} not exercised.", report.count_checks(check_status::passed),
                     report.count_checks(check_status::failed), report.count_checks(check_status::not_exercised));
}

std::string format_request_totals(const drill_report& report) {
  const request_counts requests = report.count_requests();
  return std::format("Requests: {} answered ({} as it started), {} turned away, {} lost.", requests.answered,
                     report.startup_response_count, requests.turned_away, requests.lost);
}

std::string format_losses(const check_report& check) {
  assert(!check.losses_by_reason.empty());
  std::string text = std::format("Lost in {} {}: ", check.run_count, check.run_count == 1 ? "run" : "runs");
  for (const auto& [reason, count] : check.losses_by_reason) {
    text += std::format("{} {}{}, ", count, reason.starts_with(end_reason::status_prefix) ? "with " : "", reason);
  }
  return text.replace(text.size() - 2, 2, ".");
}

}  // namespace lastcall::drill
