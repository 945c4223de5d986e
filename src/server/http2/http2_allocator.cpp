#include "server/http2/http2_allocator.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <new>

namespace lastcall {
namespace {

/// Precedes each block of nghttp2, whose `free` does not pass the size.
struct alignas(std::max_align_t) http2_block_header {
  std::size_t size;  ///< It excludes this header.
};

http2_block_header* get_http2_block_header(void* block) noexcept {
  return static_cast<http2_block_header*>(block) - 1;
}

void* allocate_http2_block(std::size_t size, void* cache) noexcept {
  std::size_t total_size = 0;
  if (__builtin_add_overflow(size, sizeof(http2_block_header), &total_size)) return nullptr;
  void* const storage = static_cast<block_cache*>(cache)->allocate(total_size);
  if (storage == nullptr) return nullptr;
  auto* const header = new (storage) http2_block_header{size};
  return header + 1;
}

void free_http2_block(void* block, void* cache) noexcept {
  if (block == nullptr) return;
  http2_block_header* const header = get_http2_block_header(block);
  static_cast<block_cache*>(cache)->deallocate(header, sizeof(http2_block_header) + header->size);
}

void* allocate_zeroed_http2_block(std::size_t count, std::size_t element_size, void* cache) noexcept {
  std::size_t size = 0;
  if (__builtin_mul_overflow(count, element_size, &size)) return nullptr;
  void* const block = allocate_http2_block(size, cache);
  return block != nullptr ? std::memset(block, 0, size) : nullptr;
}

void* reallocate_http2_block(void* block, std::size_t size, void* cache) noexcept {
  void* const new_block = allocate_http2_block(size, cache);
  if (new_block == nullptr || block == nullptr) return new_block;
  std::memcpy(new_block, block, std::min(size, get_http2_block_header(block)->size));
  free_http2_block(block, cache);
  return new_block;
}

}  // namespace

nghttp2_mem make_http2_allocator(block_cache& cache) noexcept {
  return {.mem_user_data = &cache,
          .malloc = allocate_http2_block,
          .free = free_http2_block,
          .calloc = allocate_zeroed_http2_block,
          .realloc = reallocate_http2_block};
}

}  // namespace lastcall
