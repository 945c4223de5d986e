#pragma once

// What the result of `stat` can prove about a file or a directory.

#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstdint>
#include <ctime>
#include <utility>

namespace lastcall::os {

/// Identifies one version of one inode. The kernel updates the change time on every write, change of permissions and
/// change of a directory's entries, and no system call sets it. Each time is a pair of seconds and nanoseconds.
struct inode_version {
  dev_t device = 0;
  ino_t number = 0;
  std::int64_t size = 0;
  std::pair<std::int64_t, std::int64_t> modification_time;
  std::pair<std::int64_t, std::int64_t> change_time;
  friend bool operator==(const inode_version&, const inode_version&) = default;
};

inline inode_version get_inode_version(const struct stat& status) noexcept {
  return {.device = status.st_dev,
          .number = status.st_ino,
          .size = status.st_size,
          .modification_time = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
          .change_time = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

/// Returns true if another write could still leave `change_time` as it is, given the file system's resolution.
bool is_within_timestamp_resolution(const std::timespec& change_time);

/// Returns true for a file system whose change times are current. A network file system serves `stat` from a cache, and
/// a synthetic one generates content for each read.
bool is_local_file_system(const struct statfs& status) noexcept;

}  // namespace lastcall::os
