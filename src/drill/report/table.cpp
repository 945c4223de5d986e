#include <format>
#include <ranges>
#include <utility>

#include "drill/report/report_format.hpp"

namespace lastcall::drill {
namespace {

/// Indents `text` by two columns, and wraps it at spaces into lines of at most 80 columns.
std::string wrap_paragraph(std::string_view text) {
  constexpr std::size_t max_line_width = 80;
  std::string lines;
  std::string line = " ";
  for (const auto token : std::views::split(text, ' ')) {
    if (line.size() + 1 + token.size() > max_line_width) lines += std::exchange(line, " ") + '\n';
    line.append(" ").append_range(token);
  }
  return lines + line + '\n';
}

std::string apply_color(std::string_view text, check_status status, bool use_color) {
  constexpr int red = 31;
  constexpr int green = 32;
  constexpr int yellow = 33;
  const int color = status == check_status::passed ? green : status == check_status::failed ? red : yellow;
  return use_color ? std::format("\x1b[{}m{}\x1b[0m", color, text) : std::string{text};
}

std::string format_table_row(const check_report& check, bool use_color) {
  const run_result& result = check.result;
  const std::string status = std::format("{:<15}", result.has_failed() ? "FAILED" : get_status_name(result.status));
  const auto& [answered, turned_away, lost] = check.requests;
  return std::format("{:<17}{}{}\n", check.name, apply_color(status, result.status, use_color),
                     result.was_exercised() ? std::format("{:>8}{:>13}{:>7}", answered, turned_away, lost)
                                            : sanitize_text(result.detail));
}

std::string format_failure(const check_report& check, bool use_color) {
  std::string text = apply_color(check.name, check_status::failed, use_color) + '\n';
  text += wrap_paragraph(sanitize_text(check.result.detail));
  if (!check.losses_by_reason.empty()) text += wrap_paragraph(format_losses(check));
  return text + wrap_paragraph("Remedy: " + check.result.remedy);
}

}  // namespace

std::string format_table(const drill_report& report, bool use_color) {
  std::string text = "\nCheck            Result         Answered  Turned away   Lost\n";
  for (const check_report& check : report.checks) text += format_table_row(check, use_color);
  for (const check_report& check : report.checks) {
    if (check.result.has_failed()) text += '\n' + format_failure(check, use_color);
  }
  for (const std::string& note : report.notes) text += "\nNote\n" + wrap_paragraph(sanitize_text(note));
  return std::format("{}\n{}\n{}\n", text, format_check_totals(report), format_request_totals(report));
}

}  // namespace lastcall::drill
