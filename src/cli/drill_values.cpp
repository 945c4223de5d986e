#include "cli/drill_values.hpp"

#include <algorithm>
#include <cctype>
#include <format>
#include <fstream>
#include <ranges>

#include <lastcall/core/from_text.hpp>

#include "drill/checks/checks.hpp"
#include "http/message/hop_by_hop.hpp"
#include "http/message/syntax.hpp"
#include "os/signals/signal_policy.hpp"

namespace lastcall::cli::drill_values {
namespace {

using namespace std::chrono_literals;

[[noreturn]] void reject_value(std::string_view expected, std::string_view actual) {
  throw invalid_value{std::format("{}, not {:?}", expected, actual)};
}

}  // namespace

int parse_integer(std::string_view text, int min, int max) {
  const auto value = from_text<int>::parse(http::trim_whitespace(text));
  if (!value || *value < min || *value > max) reject_value(std::format("from {} to {}", min, max), text);
  return *value;
}

duration parse_duration(std::string_view text, drill::duration_range range, std::string_view expected) {
  const auto value = from_text<duration>::parse(http::trim_whitespace(text));
  if (!value || *value < range.min || *value > range.max) reject_value(expected, text);
  return *value;
}

drill::duration_range parse_think_time(std::string_view text) {
  constexpr std::string_view expected =
      "a time from 0 to 1m, or an ascending range such as 400ms-3s with a unit on each bound";
  const std::size_t separator = text.find('-');
  const bool is_range = separator != std::string_view::npos;
  const auto parse_bound = [&](std::string_view padded_bound) {
    const std::string_view bound = http::trim_whitespace(padded_bound);
    const auto value = from_text<duration>::parse(bound);
    if (!value || *value < 0s || *value > 1min) reject_value(expected, text);
    const bool has_unit = std::isalpha(static_cast<unsigned char>(bound.back())) != 0;
    if (is_range && !has_unit && *value != 0s) reject_value(expected, text);
    return *value;
  };
  const duration min = parse_bound(text.substr(0, separator));
  const duration max = is_range ? parse_bound(text.substr(separator + 1)) : min;
  if (max < min) reject_value(expected, text);
  return {.min = min, .max = max};
}

std::string parse_path(std::string_view text) {
  if (!http::is_origin_form(text)) {
    reject_value("a path such as /items?page=1, with no host, and with spaces and non-ASCII characters percent-encoded",
                 text);
  }
  return std::string{text};
}

std::string parse_method(std::string_view text) {
  if (!http::is_token(text)) reject_value("a method such as POST", text);
  std::string method{text};
  for (char& character : method) character = static_cast<char>(std::toupper(character));
  return method;
}

std::pair<std::string, std::string> parse_header(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view name = http::trim_whitespace(text.substr(0, colon));
  if (colon == std::string_view::npos || !http::is_token(name) || !http::is_single_line(text)) {
    throw invalid_value{"one line like 'Name: value'"};
  }
  if (http::is_hop_by_hop(name)) reject_value("a header that the drill does not set itself", name);
  return {std::string{name}, std::string{http::trim_whitespace(text.substr(colon + 1))}};
}

std::string read_body_file(std::string_view path) {
  constexpr std::size_t max_body_size = std::size_t{4} << 20U;
  std::ifstream file{std::string{path}, std::ios::binary};
  std::string body(max_body_size + 1, '\0');
  file.read(body.data(), static_cast<std::streamsize>(body.size()));
  if (!file.eof()) reject_value("a readable file of at most 4 MiB", path);
  return body.substr(0, static_cast<std::size_t>(file.gcount()));
}

int parse_signal_number(std::string_view text) {
  if (const auto number = os::parse_signal(http::trim_whitespace(text))) return *number;
  reject_value("a signal such as TERM, QUIT or USR1", text);
}

drill::signal_target parse_signal_target(std::string_view text) {
  if (text == "service") return drill::signal_target::service;
  if (text == "command") return drill::signal_target::command;
  if (text == "group") return drill::signal_target::group;
  reject_value("service, command or group", text);
}

std::vector<std::string> parse_check_names(std::string_view text) {
  constexpr std::string_view expected = "names of checks that --help lists";
  if (text.empty()) reject_value(expected, text);
  std::vector<std::string> names;
  for (const auto item : std::views::split(text, ',')) {
    const std::string_view name = http::trim_whitespace(std::string_view{item});
    if (!std::ranges::contains(drill::get_all_checks(), name, &drill::check_definition::name)) {
      reject_value(expected, name);
    }
    names.emplace_back(name);
  }
  return names;
}

}  // namespace lastcall::cli::drill_values
