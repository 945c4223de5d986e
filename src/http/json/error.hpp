#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <lastcall/http/error.hpp>
#include <lastcall/http/json_binding.hpp>

#include "http/json/field_lookup.hpp"

namespace lastcall::http {

enum class json_problem : std::uint8_t {
  unspecified,    ///< The details were dropped, because there are too many errors.
  type,           ///< The value does not fit `binding`.
  magnitude,      ///< The number has the type of `binding`, but overflows it.
  range,          ///< The number violates `constraints`.
  string_length,  ///< The string violates `constraints`.
  tag,            ///< The object has none of the tags of the variant `binding`.
  container,      ///< It has invalid `children`, lacks required fields, or has a length that violates `constraints`.
};

/// An invalid JSON value, and the invalid values in it. It is formatted only if it reaches the root, because a later
/// duplicate of any key on its path cancels it.
struct json_error {
  json_problem problem = json_problem::unspecified;
  const detail::json_binding* binding = nullptr;
  const detail::value_constraints* constraints = nullptr;
  const detail::json_container* reader = nullptr;
  json_field_set present_fields{};
  std::vector<json_error> children{};
  std::size_t field_count = 1;  ///< The number of `field_error`s that this expands to.
  /// These two are the position in the enclosing object or array.
  std::string key{};
  std::size_t index = 0;
};

/// Appends the invalid fields of the body `root` to `errors`, with those of a struct in declaration order.
void append_json_errors(const json_error& root, std::vector<field_error>& errors);

}  // namespace lastcall::http
