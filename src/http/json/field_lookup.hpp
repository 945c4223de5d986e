#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <lastcall/http/json_binding.hpp>

namespace lastcall::http {

/// A set of indexes in `json_container::fields`.
using json_field_set = std::bitset<detail::max_json_field_count>;

/// A longer key or tag is not compared with those of a struct, so it need not be buffered.
inline constexpr std::size_t max_member_name_size = 1024;

/// Compares `left` and `right`, whose common `size` is from `sizeof(Word)` to twice that, as two overlapping words.
template <class Word>
bool are_words_equal(const char* left, const char* right, std::size_t size) noexcept {
  const std::size_t last = size - sizeof(Word);
  return std::memcmp(left, right, sizeof(Word)) == 0 && std::memcmp(left + last, right + last, sizeof(Word)) == 0;
}

/// Is `left == right`, but makes no call for a key of 2 to 16 bytes.
inline bool are_keys_equal(std::string_view left, std::string_view right) noexcept {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  if (size < 2 || size > 16) return left == right;
  if (size >= 8) return are_words_equal<std::uint64_t>(left.data(), right.data(), size);
  if (size >= 4) return are_words_equal<std::uint32_t>(left.data(), right.data(), size);
  return are_words_equal<std::uint16_t>(left.data(), right.data(), size);
}

/// Returns the index of `key` in the fields of the struct `reader`, or their count if there is none.
inline std::size_t find_field_index(const detail::json_container& reader, std::string_view key) noexcept {
  const std::size_t mask = reader.field_slots.size() - 1;
  for (std::size_t slot = detail::hash_json_key(key); reader.field_slots[slot & mask] != 0; ++slot) {
    const std::size_t index = reader.field_slots[slot & mask] - 1UZ;
    if (are_keys_equal(reader.fields[index].name, key)) return index;
  }
  return reader.fields.size();
}

}  // namespace lastcall::http
