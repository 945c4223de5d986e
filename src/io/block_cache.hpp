#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace lastcall {

/// Free lists of small memory blocks for one event loop. One HTTP/2 read allocates and frees hundreds of blocks of each
/// size, and malloc's thread cache holds only seven.
class block_cache {
 public:
  block_cache() = default;
  block_cache(const block_cache&) = delete;
  block_cache& operator=(const block_cache&) = delete;
  ~block_cache() {
    for (free_block* head : free_lists_) {
      while (head != nullptr) std::free(std::exchange(head, head->next));
    }
  }

  /// Returns a block of at least `size` bytes, or null if malloc fails.
  [[nodiscard]] void* allocate(std::size_t size) noexcept {
    const std::size_t index = size / size_class_width;
    if (index >= free_lists_.size()) return std::malloc(size);
    free_block*& head = free_lists_[index];
    if (head == nullptr) return std::malloc(get_block_size(index));
    cached_bytes_ -= get_block_size(index);
    return std::exchange(head, head->next);
  }

  /// `block` is the result of `allocate(size)`, and is not null.
  void deallocate(void* block, std::size_t size) noexcept {
    const std::size_t index = size / size_class_width;
    if (index >= free_lists_.size() || cached_bytes_ >= max_cached_bytes) return std::free(block);
    cached_bytes_ += get_block_size(index);
    free_lists_[index] = new (block) free_block{free_lists_[index]};
  }

 private:
  static constexpr std::size_t size_class_width = 32;
  static constexpr std::size_t max_cached_bytes = std::size_t{2} << 20U;

  struct free_block {
    free_block* next = nullptr;
  };

  static constexpr std::size_t get_block_size(std::size_t index) noexcept { return (index + 1) * size_class_width; }

  std::array<free_block*, 32> free_lists_{};
  std::size_t cached_bytes_ = 0;
};

/// An allocator for the nodes of a standard container. The `block_cache` must outlive the container.
template <class T>
struct block_allocator {
  using value_type = T;

  explicit block_allocator(block_cache& source) noexcept : cache{&source} {}
  template <class Other>
  explicit block_allocator(const block_allocator<Other>& other) noexcept : cache{other.cache} {}

  T* allocate(std::size_t count) {
    void* const block = cache->allocate(count * sizeof(T));
    if (block == nullptr) throw std::bad_alloc{};
    return static_cast<T*>(block);
  }
  void deallocate(T* block, std::size_t count) noexcept { cache->deallocate(block, count * sizeof(T)); }
  friend bool operator==(const block_allocator&, const block_allocator&) = default;

  block_cache* cache;
};

}  // namespace lastcall
