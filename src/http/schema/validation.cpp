#include "http/schema/validation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <utility>

namespace lastcall::http {
namespace {

/// An empty bound is absent.
std::string describe_bounds(std::string_view min, std::string_view max) {
  if (min.empty()) return std::format("at most {}", max);
  if (max.empty()) return std::format("at least {}", min);
  return min == max ? std::format("exactly {}", min) : std::format("from {} to {}", min, max);
}

std::string format_field_error(const field_error& error) {
  if (error.location == "path" || error.location == "query") {
    return std::format("{} parameter \"{}\" {}", error.location, error.field, error.message);
  }
  return error.field.empty() ? "the body " + error.message : std::format("field \"{}\" {}", error.field, error.message);
}

}  // namespace

field_violation describe_missing_value() {
  return {.code = field_problem::missing, .message = "is missing"};
}

field_violation describe_invalid_value(std::string_view expected) {
  return {.code = field_problem::invalid, .message = std::format("must be {}", expected)};
}

field_violation describe_range_violation(const detail::value_constraints& constraints) {
  constexpr long double unbounded = detail::value_constraints::unbounded;
  const std::string bounds = describe_bounds(constraints.min > -unbounded ? format_bound(constraints.min) : "",
                                             constraints.max < unbounded ? format_bound(constraints.max) : "");
  return {.code = field_problem::range, .message = "must be " + bounds};
}

field_violation describe_length_violation(const detail::value_constraints& constraints, std::string_view unit) {
  const bool has_max = constraints.max_length < detail::value_constraints::unbounded_length;
  const std::string bounds = describe_bounds(constraints.min_length > 0 ? std::to_string(constraints.min_length) : "",
                                             has_max ? std::to_string(constraints.max_length) : "");
  const bool is_plural = (has_max ? constraints.max_length : constraints.min_length) != 1;
  return {.code = field_problem::length,
          .message = std::format("must have {} {}{}", bounds, unit, is_plural ? "s" : "")};
}

std::string format_bound(long double bound) {
  const bool is_integer = std::trunc(bound) == bound && std::abs(bound) <= 0x1p64L;
  return is_integer ? std::format("{:.0f}", bound) : std::format("{}", static_cast<double>(bound));
}

bool satisfies_constraints(const detail::value_constraints& constraints, std::string_view text) noexcept {
  // A code point has from one to four bytes, so the size alone often decides.
  if (text.size() <= constraints.max_length && (text.size() + 3) / 4 >= constraints.min_length) return true;
  const auto is_first_byte = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; };
  return constraints.allows_length(static_cast<std::size_t>(std::ranges::count_if(text, is_first_byte)));
}

void add_field_error(std::vector<field_error>& errors, std::string_view location, std::string_view name,
                     field_violation violation) {
  static constexpr std::array codes{"missing", "invalid", "range", "length"};
  if (errors.size() >= max_field_error_count) return;
  errors.push_back({.location = std::string{location},
                    .field = std::string{name},
                    .code = codes.at(std::to_underlying(violation.code)),
                    .message = std::move(violation.message)});
}

void throw_if_invalid(std::vector<field_error> errors) {
  if (errors.empty()) return;
  const std::string message = format_field_error(errors.front());
  throw http_error{400, message, std::move(errors)};
}

}  // namespace lastcall::http
