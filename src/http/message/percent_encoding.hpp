#pragma once

#include <string>
#include <string_view>

#include "http/message/syntax.hpp"

namespace lastcall::http {

/// Returns `original` with `%XX` for each byte that is not in `unescaped`.
inline std::string percent_encode(std::string_view original, const character_set& unescaped) {
  constexpr std::string_view hex_digits = "0123456789ABCDEF";
  if (unescaped.contains_all(original)) return std::string{original};
  std::string encoded;
  for (const char byte : original) {
    const auto value = static_cast<unsigned char>(byte);
    if (unescaped(byte)) {
      encoded += byte;
    } else {
      encoded += {'%', hex_digits[value / 16U], hex_digits[value % 16U]};
    }
  }
  return encoded;
}

}  // namespace lastcall::http
