#include "os/limits/descriptor_budget.hpp"

#include <dirent.h>

#include <algorithm>

#include "os/limits/capacity.hpp"

namespace lastcall::os {

std::optional<std::size_t> count_open_descriptors() noexcept {
  DIR* const directory = ::opendir("/proc/self/fd");
  if (directory == nullptr) return std::nullopt;
  std::size_t open_count = 0;
  while (const dirent* entry = ::readdir(directory)) {  // NOLINT(concurrency-mt-unsafe): the stream is not shared.
    if (entry->d_name[0] != '.') ++open_count;
  }
  ::closedir(directory);
  return open_count;
}

std::size_t count_spare_descriptors() noexcept {
  // Without /proc the reserve has to cover the open descriptors, and `accept` reports any shortage as EMFILE.
  const std::size_t open_count = count_open_descriptors().value_or(0);
  const std::size_t limit = get_descriptor_limit();
  const std::size_t unavailable = open_count + std::min<std::size_t>(limit / 8, 1024);
  return limit > unavailable ? limit - unavailable : 1;
}

}  // namespace lastcall::os
