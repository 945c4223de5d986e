// Writes JSON strings.

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>

#include <lastcall/http/json_write.hpp>

#include "os/text_block.hpp"
#include "os/text_copy.hpp"
#include "os/utf8.hpp"

namespace lastcall::detail {
namespace {

using os::block_mask;
using os::load_bytes;
using os::text_block;
using os::text_block_size;

block_mask find_escaped_bytes(text_block block) noexcept {
  return (block < ' ') | (block == '"') | (block == '\\');
}

constexpr std::size_t max_escape_size = 6;

char* write_escape(char* cursor, char character) noexcept {
  static constexpr std::string_view short_escapes{"\0\0\0\0\0\0\0\0btn\0fr", 14};
  static constexpr std::string_view hex_digits = "0123456789abcdef";
  const auto byte = static_cast<unsigned char>(character);
  *cursor++ = '\\';
  if (byte >= ' ') {
    *cursor++ = character;
  } else if (byte < short_escapes.size() && short_escapes[byte] != '\0') {
    *cursor++ = short_escapes[byte];
  } else {
    cursor = write_json_text(cursor, "u00");
    *cursor++ = hex_digits[byte / 16];
    *cursor++ = hex_digits[byte % 16];
  }
  return cursor;
}

/// Returns `text`, which is shorter than a block, followed by zeros.
text_block pad_block(std::string_view text) noexcept {
  text_block block{};
  std::memcpy(&block, text.data(), text.size());
  return block;
}

/// Writes `text`, which is valid UTF-8, without quotes. `following` bytes are available before and after.
char* write_escaped_text(json_output& output, char* cursor, std::string_view text, std::size_t following) {
  while (!text.empty()) {
    cursor = output.reserve(cursor, text_block_size + max_escape_size + following);
    // The padding needs an escape, so the search stops at the end of the text.
    const text_block block = text.size() >= text_block_size ? load_bytes<text_block>(text.data()) : pad_block(text);
    std::memcpy(cursor, &block, sizeof block);
    const block_mask escaped_bytes = find_escaped_bytes(block);
    if (!os::has_set_byte(escaped_bytes)) {
      cursor += text_block_size;
      text.remove_prefix(text_block_size);
      continue;
    }
    const std::size_t plain_size = os::find_set_byte(escaped_bytes);
    cursor += plain_size;
    text.remove_prefix(plain_size);
    if (text.empty()) break;
    cursor = write_escape(cursor, text.front());
    text.remove_prefix(1);
  }
  return cursor;
}

/// Writes `text` with its quotes. `text.size() + 2 + following` bytes are available.
[[gnu::noinline]] char* write_arbitrary_string(json_output& output, char* cursor, std::string_view text,
                                               std::size_t following) {
  *cursor++ = '"';
  cursor = os::find_invalid_utf8(text) == std::string_view::npos
               ? write_escaped_text(output, cursor, text, following + 1)
               : write_escaped_text(output, cursor, os::replace_invalid_utf8(text), following + 1);
  *cursor++ = '"';
  return cursor;
}

}  // namespace

[[gnu::flatten]] char* write_json_string(json_output& output, char* cursor, std::string_view text,
                                         std::size_t following) {
  cursor = output.reserve(cursor, text.size() + 2 + following);
  if (!os::copy_plain_json_text(cursor + 1, text)) return write_arbitrary_string(output, cursor, text, following);
  cursor[0] = cursor[text.size() + 1] = '"';
  return cursor + text.size() + 2;
}

}  // namespace lastcall::detail
