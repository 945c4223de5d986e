#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

namespace lastcall {

/// The headers of one part of a `multipart/form-data` body. The client chooses every value. Each is valid UTF-8.
struct multipart_part {
  /// The name of the form field. Several parts can have the same name.
  std::string name{};
  /// It is unset for a text field, and empty for a file input in which no file was selected. Otherwise it is one path
  /// segment of at most 255 bytes, which does not begin with a dot and has no control character.
  std::optional<std::string> filename{};
  /// The media type that the client claims. It has no control character except tab.
  std::string content_type = "text/plain";

  /// Returns true if the part is a file that the user selected.
  [[nodiscard]] bool has_file() const noexcept { return filename && !filename->empty(); }
};

/// A body that exceeds one of these limits gets 413. The route's `max_body_bytes` limits the whole body.
struct multipart_limits {
  std::size_t max_parts = 1000;
  /// The maximum size of one part's headers, and of the text after the last part. A body with no boundary within this
  /// many bytes gets 400.
  std::size_t max_header_bytes = std::size_t{8} << 10U;
  /// The maximum size of one part's content.
  std::uint64_t max_part_bytes = std::numeric_limits<std::uint64_t>::max();
  /// The maximum size of a part that `read_text` loads into memory.
  std::size_t max_text_bytes = std::size_t{1} << 20U;
};

}  // namespace lastcall
