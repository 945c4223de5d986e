#include "os/file_status.hpp"

#include <linux/magic.h>

#include <algorithm>
#include <array>
#include <chrono>

namespace lastcall::os {

bool is_within_timestamp_resolution(const std::timespec& change_time) {
  using namespace std::chrono_literals;
  const std::chrono::duration<double> age = std::chrono::system_clock::now().time_since_epoch() -
                                            std::chrono::duration<double>(change_time.tv_sec) -
                                            std::chrono::nanoseconds{change_time.tv_nsec};
  return std::chrono::abs(age) < (change_time.tv_nsec != 0 ? 20ms : 2000ms);
}

bool is_local_file_system(const struct statfs& status) noexcept {
  constexpr std::uint32_t zfs_magic = 0x2fc12fc1;
  constexpr auto local_types =
      std::to_array<std::uint32_t>({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, zfs_magic,
                                    TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, EROFS_SUPER_MAGIC_V1});
  return std::ranges::contains(local_types, static_cast<std::uint32_t>(status.f_type));
}

}  // namespace lastcall::os
