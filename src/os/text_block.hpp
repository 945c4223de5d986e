#pragma once

// Examines 16 bytes of text at a time with the compiler's vector types, which become SSE2 or NEON.

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace lastcall::os {

inline constexpr std::size_t text_block_size = 16;
using text_block [[gnu::vector_size(text_block_size)]] = unsigned char;
/// The result of a comparison of blocks. Each byte is 0 or -1.
using block_mask [[gnu::vector_size(text_block_size)]] = signed char;

template <class Value>
Value load_bytes(const char* source) noexcept {
  Value value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

/// Returns the index of the first set byte, or the size of a block if there is none.
inline std::size_t find_set_byte(block_mask mask) noexcept {
#ifdef __SSE2__
  const int bits = _mm_movemask_epi8(std::bit_cast<__m128i>(mask));
  return static_cast<std::size_t>(std::countr_zero(static_cast<std::uint16_t>(bits)));
#else
  const auto count_clear_bytes = [](std::uint64_t word) {
    const int bit_count = std::endian::native == std::endian::little ? std::countr_zero(word) : std::countl_zero(word);
    return static_cast<std::size_t>(bit_count) / 8;
  };
  const auto [first, second] = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  return first != 0 ? count_clear_bytes(first) : sizeof first + count_clear_bytes(second);
#endif
}

inline bool has_set_byte(block_mask mask) noexcept {
#ifdef __SSE2__
  return _mm_movemask_epi8(std::bit_cast<__m128i>(mask)) != 0;
#else
  const auto [first, second] = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  return (first | second) != 0;
#endif
}

inline block_mask find_non_ascii_bytes(text_block block) noexcept {
  return std::bit_cast<block_mask>(block) < 0;
}

}  // namespace lastcall::os
