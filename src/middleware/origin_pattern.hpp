#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/message/origin.hpp"

namespace lastcall {

/// One entry of `cors_options::origins`, with an explicit scheme.
struct origin_pattern {
  std::string scheme;
  std::string host;                   ///< If it begins with a dot, it matches every host that ends with it.
  std::optional<std::uint16_t> port;  ///< It is unset for any port.

  [[nodiscard]] bool matches(const http::origin_parts& origin) const;
};

/// Returns the patterns that `entry` denotes: two for a loopback host with no scheme, and otherwise one. Throws
/// `std::invalid_argument` if no browser could send such an origin, or if a wildcard covers a top-level domain.
std::vector<origin_pattern> parse_origin_patterns(std::string_view entry);

}  // namespace lastcall
