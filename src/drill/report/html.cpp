#include <algorithm>
#include <format>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "drill/report/report_format.hpp"

namespace lastcall::drill {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { margin: 0 auto; padding: 24px 16px; max-width: 1000px; font: 15px/1.5 system-ui, sans-serif; color: #1f2328;
       background: #f6f8fa; overflow-wrap: anywhere; }
.passed { --tone: #1a7f37; } .failed { --tone: #d1242f; } .unexercised { --tone: #6e7781; }
h1 { margin: 0 0 8px; font-size: 30px; line-height: 1.2; color: var(--tone); }
h2 { margin: 0; font-size: 18px; }
p { margin: 6px 0; }
a { color: inherit; }
small, summary, th { color: #57606a; font-size: 13px; font-weight: 400; }
section { margin: 16px 0; padding: 14px 18px; background: #fff; border: 1px solid #d0d7de; border-radius: 8px;
          overflow-x: auto; }
section[id] { border-left: 5px solid var(--tone); }
table { width: 100%; border-collapse: collapse; overflow-wrap: normal; }
th, td { padding: 4px 8px; text-align: left; vertical-align: top; white-space: nowrap; }
td { border-top: 1px solid #eaeef2; font-size: 14px; }
td:last-child { white-space: normal; min-width: 240px; color: #57606a; }
:is(th, td):is(:nth-child(3), :nth-child(4), :nth-child(5)) { text-align: right; font-variant-numeric: tabular-nums; }
tr.failed { background: #fff5f5; }
.result, .loss { color: var(--tone); font-weight: 600; }
svg { display: block; width: 100%; min-width: 640px; margin-top: 10px; }
pre { margin: 6px 0 0; padding: 10px; background: #f6f8fa; font-size: 12px; white-space: pre-wrap; }
</style>
)";

std::string_view get_css_class(check_status status) {
  return status == check_status::not_exercised ? "unexercised" : get_status_name(status);
}

std::string format_headline(const drill_report& report) {
  const auto format_count = [](std::uint64_t count, std::string_view noun) {
    return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  const std::uint64_t lost_count = report.count_requests().lost;
  const std::size_t failure_count = report.count_checks(check_status::failed);
  if (report.error) return "The drill could not run";
  if (lost_count > 0) return format_count(lost_count, "request") + " lost";
  if (failure_count > 0) return format_count(failure_count, "check") + " failed";
  return "No request lost";
}

std::string format_overview_row(const check_report& check) {
  const bool was_exercised = check.result.was_exercised();
  const auto format_cell = [was_exercised](std::uint64_t count) {
    return was_exercised || count > 0 ? std::to_string(count) : "";
  };
  return std::format(R"(<tr class="{}"><td>{}<td class="result">{}<td>{}<td>{}<td{}>{}<td>{}</tr>)",
                     get_css_class(check.result.status),
                     was_exercised ? std::format(R"(<a href="#{0}">{0}</a>)", check.name) : std::string{check.name},
                     get_status_name(check.result.status), format_cell(check.requests.answered),
                     format_cell(check.requests.turned_away), check.requests.lost > 0 ? R"( class="loss")" : "",
                     format_cell(check.requests.lost),
                     escape_html(was_exercised ? check.description : check.result.detail));
}

std::string format_overview(const drill_report& report) {
  std::string html = "<section><table><tr><th>Check<th>Result<th>Answered<th>Turned away<th>Lost<th></tr>\n";
  for (const check_report& check : report.checks) html += format_overview_row(check);
  return html + "</table></section>\n";
}

/// With a `signal_time`, the block is collapsed and each line shows its offset from that time.
std::string format_service_output(const std::deque<output_line>& lines, std::optional<time_point> signal_time) {
  if (lines.empty()) return {};
  std::string html =
      std::format("<details{}><summary>The service's last output</summary><pre>", signal_time ? "" : " open");
  for (const output_line& line : lines) {
    if (signal_time)
      html += std::format("<small>{:+7.0f} ms</small>  ", to_milliseconds(line.read_time - *signal_time));
    html += escape_html(line.text) + '\n';
  }
  return html + "</pre></details>";
}

std::string format_check_section(const check_report& check) {
  const run_result& result = check.result;
  const run_record& run = *check.worst_run;
  std::string html = std::format(
      R"(<section id="{0}" class="{1}"><h2>{0} <span class="result">{2}</span></h2><small>{3}.</small><p>{4})",
      check.name, get_css_class(result.status), get_status_name(result.status), escape_html(check.description),
      escape_html(result.detail));
  if (!check.losses_by_reason.empty()) html += R"(<p class="loss">)" + escape_html(format_losses(check));
  if (!result.remedy.empty()) html += "<p><b>Remedy:</b> " + escape_html(result.remedy);
  html += "</p>";
  if (!run.was_signalled()) return html + format_service_output(run.last_output, std::nullopt) + "</section>\n";
  html += format_timeline(run);
  if (check.run_count > 1) {
    html += std::format("<small>The {} of {} runs. Each row is a client, and each bar a request.</small>",
                        result.has_failed() ? "worst" : "first", check.run_count);
  }
  return html + format_service_output(run.last_output, run.get_signal_time()) + "</section>\n";
}

}  // namespace

std::string format_html(const drill_options& options, const drill_report& report) {
  std::string html{page_head};
  html += std::format(R"(<title>{0} · lastcall drill</title><h1 class="{1}">{0}</h1>)"
                      "<p><code>{2}</code><p>{3} {4}<p><small>lastcall drill: {5}</small></p>\n",
                      format_headline(report), report.get_exit_code() == 0 ? "passed" : "failed",
                      escape_html(format_command(options)), format_check_totals(report), format_request_totals(report),
                      escape_html(format_conditions(options)));
  for (const std::string& note : report.notes) html += std::format("<p><b>Note:</b> {}</p>\n", escape_html(note));
  if (report.error) {
    html += std::format("<section><p>{}</p>{}</section>\n", escape_html(*report.error),
                        format_service_output(report.last_output, std::nullopt));
  }
  if (!report.checks.empty()) html += format_overview(report);

  std::vector<const check_report*> exercised_checks;
  for (const check_report& check : report.checks) {
    if (check.result.was_exercised()) exercised_checks.push_back(&check);
  }
  std::ranges::stable_sort(exercised_checks, std::greater{}, [](const check_report* check) {
    return std::pair{check->result.has_failed(), check->requests.lost};
  });
  for (const check_report* check : exercised_checks) html += format_check_section(*check);
  return html + "</html>\n";
}

}  // namespace lastcall::drill
