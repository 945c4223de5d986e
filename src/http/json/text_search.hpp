#pragma once

// Finds positions in JSON text, for which Boost.JSON's events give no offsets. The text may be malformed: these
// functions validate nothing, and the parser reports its errors.

#include <cstddef>
#include <string_view>

namespace lastcall::http {

/// Returns the offset of the next `\uXXXX` escape that is a surrogate without its pair, or npos. `offset` must not be
/// inside an escape.
std::size_t find_lone_surrogate(std::string_view text, std::size_t offset) noexcept;

/// One array or object.
struct json_container_extent {
  std::string_view text;
  std::size_t comma_count = 0;  ///< The commas between its own elements.
};

/// Finds arrays and objects by their index, which counts the opening brackets from 0.
class json_container_finder {
 public:
  explicit json_container_finder(std::string_view text) noexcept : text_{text} {}

  /// The parser must have passed the opening bracket. `container_index` must not decrease from call to call.
  json_container_extent find_container(std::size_t container_index) noexcept;

 private:
  std::string_view text_;
  std::size_t offset_ = 0;           ///< An offset in `text_` that is outside any string.
  std::size_t container_count_ = 0;  ///< The number of opening brackets before `offset_`.
};

}  // namespace lastcall::http
