// The input is read as a form, as an RFC 3339 time, and as JSON with variants. Each must be rejected with a 4xx, or
// give a value that satisfies its constraints and survives a round trip. The input is also written as a JSON string.

#include <chrono>
#include <cstdint>
#include <format>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <boost/json/serialize.hpp>
#include <boost/json/string.hpp>

#include <lastcall/http/form.hpp>
#include <lastcall/http/json_read.hpp>
#include <lastcall/http/json_write.hpp>

#include "fuzz.hpp"
#include "os/utf8.hpp"

namespace lastcall::fuzz {
namespace {

struct fuzzed_form {
  std::optional<std::string> text;
  std::optional<double> number;
  std::vector<std::uint8_t> list;
  bool box;

  static constexpr lastcall::schema schema{field<&fuzzed_form::text>.length(2, 8),
                                           field<&fuzzed_form::number>.range(-1, 1.5),
                                           field<&fuzzed_form::list>.max_length(3).each().min(1)};
};

struct fuzzed_leaf {
  omittable<std::optional<std::chrono::sys_seconds>> time;
  static constexpr lastcall::schema schema{tag("type", "leaf")};
};

struct fuzzed_branch {
  std::vector<std::variant<int, std::string, fuzzed_leaf, fuzzed_branch, std::map<std::string, bool>>> list;
  static constexpr lastcall::schema schema{tag("type", "branch"), field<&fuzzed_branch::list>.max_length(8)};
};

/// Returns the result of `parse`, or `std::nullopt` if it rejects the input.
auto parse_or_reject(const auto& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const http_error& failure) {
    require(failure.status() == 400 || failure.status() == 413, "invalid input gets 400 or 413", failure.what());
    require(failure.fields().size() <= 100, "an error lists at most 100 fields");
    return std::nullopt;
  }
}

void check_form_input(std::string_view input) {
  const auto value = parse_or_reject([input] { return from_form<fuzzed_form>(input); });
  if (!value) return;
  require(os::find_invalid_utf8(value->text.value_or("")) == std::string_view::npos, "a form's text is UTF-8", input);
  const auto copy = parse_or_reject([&value] { return from_json<fuzzed_form>(to_json(*value)); });
  require(copy.has_value(), "JSON accepts every value that a form accepts", input);
}

void check_time_input(std::string_view input) {
  using time_point = std::chrono::sys_time<std::chrono::microseconds>;
  if (const auto time = from_text<time_point>::parse(input)) {
    require_equal(to_json(*time), std::format("\"{:%FT%TZ}\"", *time), "a time is written as std::format writes it");
    require(from_json<time_point>(to_json(*time)) == *time, "a time survives a round trip", input);
  }
  if (const auto date = from_text<std::chrono::sys_days>::parse(input)) {
    require_equal(to_json(*date), to_json(input), "a date has one form");
  }
}

void check_json_input(std::string_view input) {
  require_equal(to_json(input), boost::json::serialize(boost::json::string{os::replace_invalid_utf8(input)}),
                "a string is written as Boost.JSON writes it");
  const auto value = parse_or_reject([input] { return from_json<fuzzed_branch>(input); });
  if (!value) return;
  const std::string text = to_json(*value);
  require_equal(to_json(from_json<fuzzed_branch>(text)), text, "a variant survives a round trip");
}

}  // namespace

void fuzz_schema(std::string_view input) {
  check_form_input(input);
  check_time_input(input);
  check_json_input(input);
}

}  // namespace lastcall::fuzz
