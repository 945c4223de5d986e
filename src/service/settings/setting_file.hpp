#pragma once

#include <expected>
#include <string>

namespace lastcall::detail {

/// Returns the value in the file or pipe at `path`, without a byte order mark and without its final line endings. It is
/// an error if the value is empty or the file exceeds 1 MiB. An error never contains a part of the file.
std::expected<std::string, std::string> read_setting_file(const std::string& path);

}  // namespace lastcall::detail
