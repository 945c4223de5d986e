#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>

namespace lastcall::http {

/// A set of bytes. A lookup table takes a third of the instructions of Boost.URL's bit set.
class character_set {
 public:
  consteval explicit character_set(std::string_view members, std::string_view additional_members = "") {
    for (const std::string_view list : {members, additional_members}) {
      for (const char member : list) is_member_[static_cast<unsigned char>(member)] = true;
    }
  }
  constexpr bool operator()(char byte) const noexcept { return is_member_[static_cast<unsigned char>(byte)]; }
  [[nodiscard]] constexpr bool contains_all(std::string_view text) const noexcept {
    return std::ranges::all_of(text, std::cref(*this));
  }

 private:
  std::array<bool, 256> is_member_{};
};

inline constexpr std::string_view alphanumeric_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
inline constexpr character_set token_characters{alphanumeric_characters, "!#$%&'*+-.^_`|~"};

constexpr bool is_token(std::string_view text) noexcept {
  return !text.empty() && token_characters.contains_all(text);
}

/// Returns `text` without its leading and trailing spaces and tabs.
constexpr std::string_view trim_whitespace(std::string_view text) noexcept {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

/// Returns true if `text` can be sent as the path and query of a request without escaping.
constexpr bool is_origin_form(std::string_view text) noexcept {
  return text.starts_with('/') && std::ranges::all_of(text, [](char byte) { return byte > ' ' && byte <= '~'; });
}

/// Returns true if `text` contains no control character except tab, and so is safe within one line of a message.
constexpr bool is_single_line(std::string_view text) noexcept {
  // The loop has no early exit, so that the compiler vectorizes it.
  unsigned char has_control = 0;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    has_control |= static_cast<unsigned char>((byte < ' ' && byte != '\t') || byte == 0x7f);
  }
  return has_control == 0;
}

}  // namespace lastcall::http
