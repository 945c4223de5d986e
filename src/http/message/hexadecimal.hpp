#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lastcall::http {

/// Returns two lower-case hexadecimal digits for each of `data`.
inline std::string format_hexadecimal(std::span<const unsigned char> data) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string formatted;
  formatted.reserve(2 * data.size());
  for (const unsigned byte : data) formatted += {digits[byte / 16], digits[byte % 16]};
  return formatted;
}

}  // namespace lastcall::http
