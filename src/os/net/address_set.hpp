#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/net/address.hpp"

namespace lastcall::os {

/// Parses an IPv4 or IPv6 address that has no brackets, port or zone.
std::optional<ip_address> parse_ip_address(std::string_view text) noexcept;

/// A set of IPv4 and IPv6 address ranges.
class address_set {
 public:
  /// Each of `items` is an address, a range such as `10.0.0.0/8` or `fd00::/8`, or a keyword: `loopback`, `private`
  /// for the loopback, private, shared and link-local ranges, or `unix` for the peers of a Unix socket. The error names
  /// the first invalid item.
  static std::expected<address_set, std::string> parse(std::span<const std::string> items);

  [[nodiscard]] bool empty() const noexcept { return ranges_.empty(); }
  /// The peer of a Unix socket has the address zero. An IPv6 range, even `::/0`, contains no IPv4 address.
  [[nodiscard]] bool contains(const ip_address& candidate) const noexcept;

 private:
  struct range {
    ip_address network{};
    unsigned prefix_length = 128;  ///< For IPv4, it includes the 96 bits of the mapping to IPv6.
  };

  static std::optional<range> parse_range(std::string_view text) noexcept;

  std::vector<range> ranges_;
};

}  // namespace lastcall::os
