#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/middleware/static_directory.hpp>

#include "middleware/path_cache.hpp"

namespace lastcall {

struct directory_entry {
  std::string name;  ///< The path within the directory, as it was requested.
  std::string path;  ///< The path to open.
  bool is_directory = false;
};

/// Finds and sends the files of a static directory for one request. It resolves the directory once, so that the request
/// sees one release even if a deployment replaces a symbolic link meanwhile. `options` must outlive it.
class directory_view {
 public:
  directory_view(const std::filesystem::path& directory, const static_directory_options& options);

  /// Returns the regular file or directory at `name`, which must have passed `is_public_path`.
  [[nodiscard]] std::optional<directory_entry> find_entry(std::string name) const;
  /// Like `find_entry`, but ignores a directory.
  [[nodiscard]] std::optional<directory_entry> find_file(std::string name) const;
  /// Returns a response with `original`, or with the precompressed variant of it that `incoming` prefers.
  [[nodiscard]] response send_file(const request& incoming, const directory_entry& original,
                                   std::string_view cache_control) const;

 private:
  /// Returns the type of `path`, or `symlink` if any of its components from `name_offset` on is a symbolic link.
  [[nodiscard]] path_type find_path_type(const std::string& path, std::size_t name_offset) const;
  [[nodiscard]] bool is_within_root(const std::string& resolved_path) const;

  path_cache* cache_;
  directory_status root_;
  mutable std::vector<directory_status> subdirectories_;  ///< Those whose status this request has read.
  const static_directory_options* options_;
};

}  // namespace lastcall
