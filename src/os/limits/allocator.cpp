#include "os/limits/allocator.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <thread>

namespace lastcall::os {
namespace {

constinit std::atomic<void*> memory_reserve{nullptr};

/// Allocates `Count` blocks of `size` bytes and frees them. They are never written, so they use no physical memory.
template <std::size_t Count>
void allocate_and_free(std::size_t size) noexcept {
  std::array<void* volatile, Count> blocks{};
  for (auto& block : blocks) block = std::malloc(size);
  for (auto& block : blocks) std::free(block);
}

}  // namespace

void tune_allocator() noexcept {
  allocate_and_free<1>(std::size_t{8} << 20U);
}

void release_freed_memory() noexcept {
  // malloc_trim does not shrink the top of a thread's heap; only a free that makes the top exceed the trim threshold
  // does. Skip that under RLIMIT_DATA, which would count the added address space permanently.
  if (rlimit limit{}; ::getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY) {
    allocate_and_free<12>(std::size_t{4} << 20U);
  }
  ::malloc_trim(0);
}

void trim_heap_after_free(std::size_t freed_bytes) noexcept {
  constexpr std::size_t trim_threshold_bytes = std::size_t{1} << 20U;
  if (freed_bytes > trim_threshold_bytes) release_freed_memory();
}

void release_memory_reserve() noexcept {
  std::free(memory_reserve.exchange(nullptr));
  std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

void* allocate_with_reserve(std::size_t size) noexcept {
  void* block = nullptr;
  while ((block = std::malloc(size)) == nullptr) release_memory_reserve();
  return block;
}

void restore_memory_reserve() noexcept {
  if (memory_reserve.load() == nullptr) std::free(memory_reserve.exchange(std::malloc(std::size_t{1} << 20U)));
}

}  // namespace lastcall::os
