#pragma once

#include <cstddef>
#include <optional>

namespace lastcall::os {

/// Returns the number of open descriptors, including the one that counts them, or nullopt if /proc cannot be read.
std::optional<std::size_t> count_open_descriptors() noexcept;

/// Returns how many more descriptors the process can use for connections: its limit, minus the open ones, minus a
/// reserve for files and handlers of an eighth of the limit or 1,024. The result is at least 1.
std::size_t count_spare_descriptors() noexcept;

}  // namespace lastcall::os
