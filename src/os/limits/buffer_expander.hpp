#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace lastcall::os {

/// Grows the string into which one body or message is received, with few copies and few page faults. The capacity stays
/// within a constant multiple of the bytes that have arrived, because an announced size is untrusted.
class buffer_expander {
 public:
  /// Call it before each append to `buffer`. `received_size` counts the bytes of the message that are known to have
  /// arrived, and is at least `buffer.size()`. `final_size` is the announced size, or 0 if there is none.
  void prepare_append(std::string& buffer, std::size_t received_size, std::uint64_t final_size);

  /// Returns the memory that `buffer` uses.
  [[nodiscard]] std::size_t estimate_memory(const std::string& buffer) const noexcept;

 private:
  void populate_pages(std::string& buffer, std::size_t received_size) noexcept;

  std::size_t populated_size_ = 0;  ///< The length of the buffer's prefix whose pages have been requested.
};

}  // namespace lastcall::os
