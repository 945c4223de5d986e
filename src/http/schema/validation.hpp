#pragma once

// The checks and the error messages that JSON, forms, queries and paths share.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <lastcall/http/error.hpp>
#include <lastcall/http/schema.hpp>

namespace lastcall::http {

/// The maximum number of fields that one error lists.
inline constexpr std::size_t max_field_error_count = 100;

enum class field_problem : std::uint8_t { missing, invalid, range, length };

struct field_violation {
  field_problem code;
  std::string message;
};

field_violation describe_missing_value();
/// `expected` completes the sentence "… must be".
field_violation describe_invalid_value(std::string_view expected);
field_violation describe_range_violation(const detail::value_constraints& constraints);
/// `unit` is what the length counts, in the singular.
field_violation describe_length_violation(const detail::value_constraints& constraints, std::string_view unit);

/// Returns a bound of a range as a JSON number.
std::string format_bound(long double bound);

/// Checks the number of code points in `text`, which is valid UTF-8.
bool satisfies_constraints(const detail::value_constraints& constraints, std::string_view text) noexcept;

template <class Number>
  requires std::is_arithmetic_v<Number>
bool satisfies_constraints(const detail::value_constraints& constraints, Number number) noexcept {
  return constraints.allows_number(static_cast<long double>(number));
}

/// Appends an error, unless `errors` already has `max_field_error_count`.
void add_field_error(std::vector<field_error>& errors, std::string_view location, std::string_view name,
                     field_violation violation);

/// Throws http_error 400 with `errors`, unless there are none. Its message describes the first.
void throw_if_invalid(std::vector<field_error> errors);

}  // namespace lastcall::http
