#pragma once

// The header fields that belong to one connection, and that a proxy must not forward (RFC 9110, 7.6.1).

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <string_view>

#include <lastcall/core/from_text.hpp>

#include "http/message/field_lists.hpp"

namespace lastcall::http {

struct hop_by_hop_field {
  std::string_view name;
  bool is_generated = false;   ///< The server writes it in responses.
  bool is_http1_only = false;  ///< It makes an HTTP/2 response malformed (RFC 9113, 8.2.2).
};

/// The table includes `Content-Length`, because each hop does its own framing.
inline constexpr auto hop_by_hop_fields = std::to_array<hop_by_hop_field>({
    {.name = "Connection", .is_generated = true, .is_http1_only = true},
    {.name = "Content-Length", .is_generated = true},
    {.name = "Keep-Alive", .is_generated = true, .is_http1_only = true},
    {.name = "Proxy-Authenticate"},
    {.name = "Proxy-Authorization"},
    {.name = "Proxy-Connection", .is_http1_only = true},
    {.name = "TE", .is_http1_only = true},
    {.name = "Transfer-Encoding", .is_generated = true, .is_http1_only = true},
    {.name = "Upgrade", .is_http1_only = true},
});

/// Returns the entry of `hop_by_hop_fields` for `name`, or null if `name` is an end-to-end field.
inline const hop_by_hop_field* find_hop_by_hop_field(std::string_view name) noexcept {
  for (const hop_by_hop_field& field : hop_by_hop_fields) {
    if (field.name.size() == name.size() && equal_ignoring_case(field.name, name)) return &field;
  }
  return nullptr;
}

inline bool is_hop_by_hop(std::string_view name) noexcept {
  return find_hop_by_hop_field(name) != nullptr;
}

/// Returns true if the server generates the response header `name`, so that a handler cannot set it.
inline bool is_generated_by_server(std::string_view name) noexcept {
  const hop_by_hop_field* const field = find_hop_by_hop_field(name);
  return field != nullptr ? field->is_generated : equal_ignoring_case(name, "Date");
}

/// Returns true if an HTTP/2 response must not contain the field `name`.
inline bool is_forbidden_in_http2(std::string_view name) noexcept {
  const hop_by_hop_field* const field = find_hop_by_hop_field(name);
  return field != nullptr && field->is_http1_only;
}

/// The options in a message's `Connection` fields. The values that are added must outlive it.
class connection_options {
 public:
  void add_field_value(std::string_view value) {
    for (const auto item : std::views::split(value, ',')) {
      const std::string_view option = trim_whitespace(std::string_view{item});
      if (equal_ignoring_case(option, "close")) {
        has_close_ = true;
      } else if (equal_ignoring_case(option, "keep-alive")) {
        has_keep_alive_ = true;
      } else if (!option.empty()) {
        field_names_.insert(option);
      }
    }
  }

  [[nodiscard]] bool has_close() const noexcept { return has_close_; }
  [[nodiscard]] bool has_keep_alive() const noexcept { return has_keep_alive_; }
  [[nodiscard]] bool has_field_names() const noexcept { return !field_names_.empty(); }
  [[nodiscard]] bool contains(std::string_view field_name) const { return field_names_.contains(field_name); }

 private:
  struct less_ignoring_case {
    bool operator()(std::string_view left, std::string_view right) const noexcept {
      const auto to_lower = [](char byte) { return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte; };
      return std::ranges::lexicographical_compare(left, right, {}, to_lower, to_lower);
    }
  };

  /// It is a tree, because a client could choose names that collide in a hash table.
  std::set<std::string_view, less_ignoring_case> field_names_;
  bool has_close_ = false;
  bool has_keep_alive_ = false;
};

}  // namespace lastcall::http
