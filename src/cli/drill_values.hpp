#pragma once

// Parsers for the values of the options of `lastcall drill`. Each throws `invalid_value` if it rejects `text`.

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "drill/options.hpp"

namespace lastcall::cli::drill_values {

/// The message completes the sentence "--option must be ...".
struct invalid_value : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Accepts an integer from `min` to `max`, inclusive.
int parse_integer(std::string_view text, int min, int max);
/// Accepts a duration within `range`. `expected` describes the range in the error message.
duration parse_duration(std::string_view text, drill::duration_range range, std::string_view expected);
/// Accepts "2s" or "400ms-3s". It rejects a bound with no unit, because "1-3s" would otherwise start at 1 ms.
drill::duration_range parse_think_time(std::string_view text);
/// Accepts a path with an optional query.
std::string parse_path(std::string_view text);
/// Returns the method in upper case.
std::string parse_method(std::string_view text);
/// Returns the name and the value. The error message never includes the value, which can be a secret.
std::pair<std::string, std::string> parse_header(std::string_view text);
/// Returns the contents of the file at `path`, which must not exceed 4 MiB.
std::string read_body_file(std::string_view path);
int parse_signal_number(std::string_view text);
drill::signal_target parse_signal_target(std::string_view text);
/// Accepts a comma-separated list of check names.
std::vector<std::string> parse_check_names(std::string_view text);

}  // namespace lastcall::cli::drill_values
