#include "os/limits/buffer_expander.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace lastcall::os {
namespace {

constexpr std::size_t huge_page_size = std::size_t{2} << 20U;
/// An upper bound for what one read appends.
constexpr std::size_t max_append_size = std::size_t{128} << 10U;

/// Returns the capacity that a buffer should have. Growth by doubling would copy a large message, and fault in its
/// pages, twice.
std::size_t select_capacity(std::size_t capacity, std::size_t received_size, std::uint64_t final_size) noexcept {
  constexpr std::size_t growth_factor_with_final_size = 16;
  constexpr std::size_t growth_factor_without_final_size = 4;
  if (final_size > 0) {
    if (final_size <= capacity || received_size <= capacity / 2) return capacity;
    // Dividing `final_size` makes the last step the largest, so that it copies the smallest part of the message.
    const std::size_t max_capacity = std::max(capacity, received_size) * growth_factor_with_final_size;
    std::uint64_t next_capacity = final_size;
    while (next_capacity > max_capacity) next_capacity = next_capacity / growth_factor_with_final_size + 1;
    return next_capacity;
  }
  const bool must_grow = received_size >= max_append_size * 2 && received_size + max_append_size > capacity;
  return must_grow ? received_size * growth_factor_without_final_size : capacity;
}

std::size_t get_misalignment(const char* address, std::size_t alignment) noexcept {
  return reinterpret_cast<std::uintptr_t>(address) % alignment;
}

/// Makes the pages of `range` resident with one call instead of one fault each. If a call fails, as it does on older
/// kernels and on gVisor, they are faulted in when they are written.
void populate_range(std::span<char> range) noexcept {
  static const auto page_size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const bool is_huge_page = range.size() == huge_page_size;
  const std::size_t page_offset = get_misalignment(range.data(), page_size);
  if (is_huge_page) ::madvise(range.data(), range.size(), MADV_HUGEPAGE);
  ::madvise(range.data() - page_offset, range.size() + page_offset, MADV_POPULATE_WRITE);
  // malloc reuses these addresses, and a small allocation must not make a whole huge page resident.
  if (is_huge_page) ::madvise(range.data(), range.size(), MADV_NOHUGEPAGE);
}

}  // namespace

void buffer_expander::prepare_append(std::string& buffer, std::size_t received_size, std::uint64_t final_size) {
  const std::size_t capacity = select_capacity(buffer.capacity(), received_size, final_size);
  if (capacity == buffer.capacity()) return populate_pages(buffer, received_size);
  std::string expanded;
  expanded.reserve(capacity);
  populated_size_ = 0;
  populate_pages(expanded, received_size);
  expanded.append(buffer).swap(buffer);
}

// Each step ends at a huge page boundary, so less than one huge page is resident beyond the next append.
void buffer_expander::populate_pages(std::string& buffer, std::size_t received_size) noexcept {
  if (buffer.capacity() < huge_page_size * 2) return;
  while (populated_size_ < std::min(received_size + max_append_size, buffer.capacity())) {
    char* const start = buffer.data() + populated_size_;
    const std::size_t step_size =
        std::min(huge_page_size - get_misalignment(start, huge_page_size), buffer.capacity() - populated_size_);
    populate_range({start, step_size});
    populated_size_ += step_size;
  }
}

std::size_t buffer_expander::estimate_memory(const std::string& buffer) const noexcept {
  const std::size_t resident_size = std::clamp(populated_size_, buffer.size(), buffer.capacity());
  // Unused capacity is not resident yet, but a limit on address space counts it.
  return resident_size + (buffer.capacity() - resident_size) / 4;
}

}  // namespace lastcall::os
