#pragma once

// Searches header values that are comma-separated lists (RFC 9110, 5.6.1). A comma inside a quoted string also splits
// the list, which does not affect a search for a token.

#include <algorithm>
#include <ranges>
#include <span>
#include <string_view>

#include <lastcall/http/request.hpp>

#include "http/message/syntax.hpp"

namespace lastcall::http {

/// Returns true if `predicate` accepts any item of `list`. It gets each item without surrounding whitespace.
inline bool has_matching_item(std::string_view list, const auto& predicate) {
  return std::ranges::any_of(std::views::split(list, ','),
                             [&](auto item) { return predicate(trim_whitespace(std::string_view{item})); });
}

/// Searches all fields named `name`, which together form one list.
inline bool has_matching_item(std::span<const header_field> fields, std::string_view name, const auto& predicate) {
  return std::ranges::any_of(fields, [&](const header_field& field) {
    return equal_ignoring_case(field.name, name) && has_matching_item(field.value, predicate);
  });
}

/// Returns true if `list`, such as the value of `Connection`, contains `token` in any case.
inline bool list_contains(std::string_view list, std::string_view token) noexcept {
  return has_matching_item(list, [token](std::string_view item) { return equal_ignoring_case(item, token); });
}

inline bool list_contains(std::span<const header_field> fields, std::string_view name,
                          std::string_view token) noexcept {
  return has_matching_item(fields, name, [token](std::string_view item) { return equal_ignoring_case(item, token); });
}

}  // namespace lastcall::http
