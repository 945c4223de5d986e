#include "middleware/path_cache.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace lastcall {
namespace {

bool check_path_lookup(bool has_succeeded) {
  if (has_succeeded || std::ranges::contains(std::array{ENOENT, ENOTDIR, ENAMETOOLONG, ELOOP}, errno)) {
    return has_succeeded;
  }
  throw std::system_error{errno, std::generic_category(), "cannot look up a static file"};
}

}  // namespace

path_type read_path_type(const std::string& path) {
  struct stat status{};
  if (!check_path_lookup(::lstat(path.c_str(), &status) == 0)) return path_type::missing;
  if (S_ISREG(status.st_mode)) return path_type::regular;
  if (S_ISDIR(status.st_mode)) return path_type::directory;
  return S_ISLNK(status.st_mode) ? path_type::symlink : path_type::special;
}

std::string resolve_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved;  // NOLINT(*-member-init): `realpath` fills it.
  return check_path_lookup(::realpath(path.c_str(), resolved.data()) != nullptr) ? resolved.data() : "";
}

bool read_path_status(const std::string& path, struct stat& status) {
  return check_path_lookup(::stat(path.c_str(), &status) == 0);
}

path_cache& path_cache::get_current() {
  // A full cache admits nothing, so the expiry is what removes the results that are no longer requested.
  constexpr std::chrono::seconds lifetime{5};
  thread_local path_cache cache;
  if (const time_point now = clock::now(); now >= cache.expiry_) {
    cache = {};
    cache.expiry_ = now + lifetime;
  }
  return cache;
}

directory_status path_cache::resolve_directory(const std::string& directory) {
  directory_status result;
  if (!read_path_status(directory, result.status)) return {};
  std::string& resolved = resolved_directories_[directory];
  struct stat resolved_status{};
  const bool is_current =
      resolved == directory || (::stat(resolved.c_str(), &resolved_status) == 0 &&
                                os::get_inode_version(resolved_status) == os::get_inode_version(result.status));
  if (!is_current) {
    resolved = resolve_path(directory);
    if (!read_path_status(resolved, result.status)) return {};
  }
  result.path = resolved;
  return result;
}

path_type path_cache::get_path_type(const directory_status& parent, const std::string& path) {
  constexpr std::size_t max_byte_count = std::size_t{1} << 20U;
  constexpr std::size_t entry_size = 128;
  const os::inode_version version = os::get_inode_version(parent.status);
  const auto found = types_.find(path);
  if (found != types_.end() && found->second.parent == version) return found->second.type;

  const bool is_new = found == types_.end();
  // The age of the directory is checked before the lookup, so that any later change gives it a new change time.
  const bool can_store = (!is_new || byte_count_ < max_byte_count) && is_cacheable(parent);
  const path_type type = read_path_type(path);
  if (!can_store) return type;
  types_.insert_or_assign(path, cached_type{version, type});
  if (is_new) byte_count_ += entry_size + path.size();
  return type;
}

bool path_cache::is_cacheable(const directory_status& directory) {
  if (os::is_within_timestamp_resolution(directory.status.st_ctim)) return false;
  const auto [entry, is_new] = local_devices_.try_emplace(directory.status.st_dev, false);
  struct statfs status{};
  if (is_new) entry->second = ::statfs(directory.path.c_str(), &status) == 0 && os::is_local_file_system(status);
  return entry->second;
}

}  // namespace lastcall
