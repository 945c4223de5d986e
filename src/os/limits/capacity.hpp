#pragma once

#include <cstddef>
#include <filesystem>

namespace lastcall::os {

/// Returns the number of CPUs in this process's affinity mask, or its cgroup's quota if that is lower. The result is at
/// least 1. Tests pass another `root` in place of the file system's root.
std::size_t count_usable_cpus(const std::filesystem::path& root = "/");

/// Returns the bytes of physical memory, or a cgroup limit or resource limit if that is lower.
std::size_t get_usable_memory(const std::filesystem::path& root = "/");

/// Returns the soft limit on open descriptors.
std::size_t get_descriptor_limit() noexcept;
/// Raises the soft limit on open descriptors to the hard one.
void raise_descriptor_limit() noexcept;
/// Restores the original soft limit in a child, whose `select` may fail above descriptor 1,023. It is
/// async-signal-safe.
void restore_descriptor_limit() noexcept;

}  // namespace lastcall::os
