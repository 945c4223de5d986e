#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>

#include <lastcall/core/time.hpp>

#include "os/file_status.hpp"

namespace lastcall {

enum class path_type : std::uint8_t { missing, regular, directory, symlink, special };

/// Returns the type of `path`, without following a final symbolic link. Like each function here, it throws for a
/// failure other than a missing path, so that a local error does not appear as a 404 that clients cache.
path_type read_path_type(const std::string& path);
/// Returns `path` with no symbolic links, or an empty string if it does not exist.
std::string resolve_path(const std::string& path);
/// Fills `status` as `stat` does. Returns false if `path` does not exist.
bool read_path_status(const std::string& path, struct stat& status);

/// A directory, and its status at one moment of the current request.
struct directory_status {
  std::string path;  ///< It is empty if the directory does not exist.
  struct stat status{};
};

/// The results of the path lookups of one thread's static directories. A name cannot appear, vanish or change its type
/// without a new change time for its directory, so one `stat` of that directory validates all its results.
class path_cache {
 public:
  /// Returns the cache of the calling thread.
  static path_cache& get_current();

  /// Returns `directory` with its symbolic links resolved.
  [[nodiscard]] directory_status resolve_directory(const std::string& directory);
  /// Returns the result of `read_path_type` for `path`, which is an entry of `parent`.
  [[nodiscard]] path_type get_path_type(const directory_status& parent, const std::string& path);

 private:
  struct cached_type {
    os::inode_version parent;
    path_type type = path_type::missing;
  };

  [[nodiscard]] bool is_cacheable(const directory_status& directory);

  std::unordered_map<std::string, std::string> resolved_directories_;
  std::unordered_map<std::string, cached_type> types_;
  std::unordered_map<dev_t, bool> local_devices_;  ///< The results of `os::is_local_file_system`.
  std::size_t byte_count_ = 0;                     ///< The approximate heap size of `types_`.
  time_point expiry_;
};

}  // namespace lastcall
