#pragma once

#include <algorithm>
#include <ranges>
#include <string>
#include <string_view>

namespace lastcall::http {

/// Returns false for an absolute path, `..` or a hidden file. `.well-known` is public by definition (RFC 8615).
inline bool is_public_path(std::string_view name) {
  const auto is_hidden = [](auto characters) {
    const std::string_view segment{characters};
    return segment.starts_with('.') && segment != ".well-known";
  };
  return !name.starts_with('/') && !name.contains('\0') &&
         std::ranges::none_of(std::views::split(name, '/'), is_hidden);
}

/// Returns `directory / name` for a relative `name`. A `std::filesystem::path` would allocate for each component.
inline std::string join_path(std::string_view directory, std::string_view name) {
  std::string path;
  path.reserve(directory.size() + 1 + name.size());
  path += directory;
  if (!directory.empty() && !directory.ends_with('/')) path += '/';
  path += name;
  return path;
}

}  // namespace lastcall::http
