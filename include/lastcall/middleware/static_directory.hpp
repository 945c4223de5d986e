#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

namespace lastcall {

/// The paths in these options are relative to the directory. A leading or trailing slash is ignored.
struct static_directory_options {
  /// The file that represents a directory. If it is empty, a directory gets 404. Directories are never listed.
  std::string index = "index.html";
  /// The page of a single-page application. It is sent for a missing path if the request accepts `text/html`, unless
  /// the path has a known file extension, or is within `api_paths` or `immutable`.
  std::string fallback{};
  /// The paths that never get `fallback`. The prefix of a route group need not be listed.
  std::vector<std::string> api_paths = {"api"};
  /// The directories whose file names change with their content. Their files are cached for a year.
  std::vector<std::string> immutable{};
  /// The `Cache-Control` of other files. HTML is always `no-cache`, so that a deployment takes effect immediately.
  std::string cache_control = "no-cache";
  /// If it is true, `NAME.br`, `NAME.zst` or `NAME.gz` is sent for `NAME` to a client that accepts that encoding.
  bool precompressed = true;
  /// If it is false, a symbolic link whose target is outside the directory gets 404.
  bool allow_external_symlinks = false;
};

/// A handler for `routes::mount` that serves the files of a directory with `file`. A path with a segment that begins
/// with a dot, other than `.well-known`, gets 404.
class static_directory {
 public:
  /// The service fails to start if `directory` or `options.fallback` does not exist, or if an option is malformed.
  explicit static_directory(const std::filesystem::path& directory, static_directory_options options = {});

  /// Returns the response to `incoming`, or `std::nullopt` if neither a file nor the fallback applies.
  std::optional<response> operator()(const request& incoming) const;
  /// Returns the reason why the constructor's arguments are invalid, or an empty view.
  [[nodiscard]] std::string_view get_option_error() const noexcept { return option_error_; }

 private:
  [[nodiscard]] std::string find_option_error() const;
  [[nodiscard]] bool is_fallback_path(std::string_view name) const;
  [[nodiscard]] std::string_view get_cache_control(std::string_view name) const;

  std::filesystem::path directory_;
  static_directory_options options_;
  std::string option_error_;
};

}  // namespace lastcall
