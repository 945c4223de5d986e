#pragma once

// State that an event loop writes for each request has cache lines of its own. A line that also held the data of
// another loop would move between their cores on each write.

#include <cstddef>
#include <new>
#include <vector>

namespace lastcall {

inline constexpr std::size_t cache_line_size = 64;

/// Allocates whole cache lines.
template <class T>
struct cache_line_allocator {
  using value_type = T;

  cache_line_allocator() = default;
  template <class Other>
  explicit cache_line_allocator(const cache_line_allocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    const std::size_t line_count = (count * sizeof(T) + cache_line_size - 1) / cache_line_size;
    return static_cast<T*>(::operator new(line_count * cache_line_size, std::align_val_t{cache_line_size}));
  }
  void deallocate(T* block, std::size_t /*count*/) noexcept {
    ::operator delete(block, std::align_val_t{cache_line_size});
  }
  friend bool operator==(const cache_line_allocator&, const cache_line_allocator&) = default;
};

/// A vector whose elements share no cache line with another object.
template <class T>
using cache_aligned_vector = std::vector<T, cache_line_allocator<T>>;

}  // namespace lastcall
