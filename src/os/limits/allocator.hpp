#pragma once

// Control of glibc's allocator. Each thread's heap retains freed memory up to twice the size of the largest mapped
// block that the process has freed. These functions use that rule instead of mallopt, so a program's own malloc
// settings take precedence.

#include <cstddef>

namespace lastcall::os {

/// Raises the mmap threshold to 8 MiB, so that the pages of a large body are reused instead of being unmapped and
/// faulted in again. It affects the whole process: call it only under `run()` or in the `lastcall` command.
void tune_allocator() noexcept;

/// Returns freed memory to the kernel, including the top of the calling thread's heap.
void release_freed_memory() noexcept;

/// Calls `release_freed_memory` if `freed_bytes` exceeds 1 MiB. A buffer that grew to that size has left its smaller
/// copies in the heap, and they still count as resident memory.
void trim_heap_after_free(std::size_t freed_bytes) noexcept;

/// Like `malloc`, but never returns null: after a failure it frees the 1 MiB reserve, and retries until it succeeds.
void* allocate_with_reserve(std::size_t size) noexcept;
/// Frees the reserve and sleeps for 1 ms, so that a failed allocation can be retried.
void release_memory_reserve() noexcept;
/// Allocates the reserve if it is missing. Its pages are never written, so it takes only address space.
void restore_memory_reserve() noexcept;

}  // namespace lastcall::os
