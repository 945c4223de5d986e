#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "os/descriptor.hpp"

namespace lastcall {

/// A file that appears at its destination only when it is complete. Until then it has a hidden name in the same
/// directory, which the destructor removes. Each function throws `std::system_error` if a system call fails.
class staged_file {
 public:
  /// Creates the hidden file with the permissions `mode`, less the umask.
  staged_file(std::filesystem::path destination, mode_t mode);
  staged_file(const staged_file&) = delete;
  staged_file& operator=(const staged_file&) = delete;
  ~staged_file();

  void append_bytes(std::string_view content);
  [[nodiscard]] std::uint64_t get_size() const noexcept { return size_; }

  /// Moves the file to its destination, and replaces any file there.
  void replace_destination();
  /// Flushes the file to the disk, and links it at its destination unless a file exists there.
  void create_destination();

 private:
  std::filesystem::path destination_;
  std::filesystem::path staging_path_;
  os::descriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace lastcall
