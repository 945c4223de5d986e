#pragma once

// Reads and copies the content of an open regular file.

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

#include "http/message/file_headers.hpp"
#include "io/file_slice.hpp"
#include "os/descriptor.hpp"

namespace lastcall {

/// With `page_cache_only`, a read fails instead of waiting for storage. It always fails on a file system that does not
/// support `RWF_NOWAIT`.
enum class read_mode : bool { page_cache_only, blocking };

/// Reads at most `range` into `chunk`, which is empty at the end of the file. Returns false on an error.
bool read_chunk(const os::descriptor& source, http::byte_range range, read_mode mode, std::string& chunk);

/// Returns `range` as `file_content::bytes`, or `nullopt` if a part of it cannot be read.
std::optional<file_content> copy_to_string(const os::descriptor& source, http::byte_range range, read_mode mode);
/// Returns the first `size` bytes as a `file_content::snapshot`, or `nullopt` if any step fails.
std::optional<file_content> copy_to_snapshot(const os::descriptor& source, std::uint64_t size, read_mode mode);

/// Returns false if the content of `source` may change while `stat` reports the same `change_time`.
bool does_change_time_track_content(const os::descriptor& source, std::time_t change_time) noexcept;

}  // namespace lastcall
