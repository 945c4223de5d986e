#pragma once

// Copies text and checks its characters in one pass, with no call for a short text.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "os/text_block.hpp"

namespace lastcall::os {

/// Copies `text`, whose size is from `sizeof(Word)` to twice that, as two overlapping words. Returns a block that has
/// all of its bytes and no others.
template <class Word>
[[gnu::always_inline]] inline text_block copy_short_text(char* destination, std::string_view text) noexcept {
  const std::size_t last_offset = text.size() - sizeof(Word);
  const auto first = load_bytes<Word>(text.data());
  const auto last = load_bytes<Word>(text.data() + last_offset);
  std::memcpy(destination, &first, sizeof first);
  std::memcpy(destination + last_offset, &last, sizeof last);
  using word_pair [[gnu::vector_size(text_block_size)]] = std::uint64_t;
  constexpr std::uint64_t repeat = ~std::uint64_t{} / static_cast<Word>(~Word{});
  return std::bit_cast<text_block>(word_pair{first * repeat, last * repeat});
}

/// Copies `text`, and returns true if `is_allowed` is true for blocks that together have all of its bytes. Otherwise it
/// may copy a part.
[[gnu::always_inline]] inline bool copy_text_if(char* destination, std::string_view text, auto is_allowed) noexcept {
  const std::size_t size = text.size();
  if (size < text_block_size) {
    if (size >= 8) return is_allowed(copy_short_text<std::uint64_t>(destination, text));
    if (size >= 4) return is_allowed(copy_short_text<std::uint32_t>(destination, text));
    if (size >= 2) return is_allowed(copy_short_text<std::uint16_t>(destination, text));
    return size == 0 || is_allowed(copy_short_text<std::uint8_t>(destination, text));
  }
  for (std::size_t next = 0; next < size; next += text_block_size) {
    const std::size_t offset = std::min(next, size - text_block_size);  // The last block overlaps the previous one.
    const auto block = load_bytes<text_block>(text.data() + offset);
    if (!is_allowed(block)) return false;
    std::memcpy(destination + offset, &block, sizeof block);
  }
  return true;
}

/// Copies `text`, and returns true if it is ASCII that needs no escape in a JSON string.
inline bool copy_plain_json_text(char* destination, std::string_view text) noexcept {
  return copy_text_if(destination, text, [](text_block block) {
    // As a signed number, a byte that is not ASCII is also less than a space.
    return !has_set_byte((std::bit_cast<block_mask>(block) < ' ') | (block == '"') | (block == '\\'));
  });
}

}  // namespace lastcall::os
