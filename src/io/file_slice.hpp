#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "os/descriptor.hpp"

namespace lastcall {

/// An immutable copy of a file, either in `bytes` or in `snapshot`.
struct file_content {
  std::string bytes;
  /// An anonymous file in memory, for `sendfile`. A socket refers to the pages that it was given until the peer has
  /// acknowledged them or, on the same host, read them. Pages of the original file could still change in that time.
  os::descriptor snapshot;
};

/// A range of `content`, which is null if there is no range.
struct file_slice {
  std::shared_ptr<const file_content> content;
  std::size_t offset = 0;
  std::size_t size = 0;
};

}  // namespace lastcall
