#include "middleware/directory_view.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include <lastcall/server/stream.hpp>

#include "http/compression/negotiation.hpp"
#include "http/message/media_types.hpp"
#include "http/message/public_path.hpp"

namespace lastcall {
namespace {

/// The suffixes of precompressed files, in order of preference.
constexpr auto precompressed_suffixes = std::to_array<std::pair<http::content_coding, const char*>>({
    {http::content_coding::brotli, ".br"},
    {http::content_coding::zstd, ".zst"},
    {http::content_coding::gzip, ".gz"},
});

/// Returns true if `variant` is left from a previous build, or if either file has been removed.
bool is_outdated_variant(const directory_entry& variant, const directory_entry& original) {
  struct stat variant_status{};
  struct stat original_status{};
  return !read_path_status(variant.path, variant_status) || !read_path_status(original.path, original_status) ||
         variant_status.st_mtime < original_status.st_mtime;
}

}  // namespace

directory_view::directory_view(const std::filesystem::path& directory, const static_directory_options& options)
    : cache_{&path_cache::get_current()}, root_{cache_->resolve_directory(directory.native())}, options_{&options} {}

path_type directory_view::find_path_type(const std::string& path, std::size_t name_offset) const {
  const directory_status* parent = &root_;
  for (std::size_t end = path.find('/', name_offset); end != std::string::npos; end = path.find('/', end + 1)) {
    std::string directory = path.substr(0, end);
    const auto visited = std::ranges::find(subdirectories_, directory, &directory_status::path);
    if (visited != subdirectories_.end()) {
      parent = &*visited;
      continue;
    }
    const path_type type = cache_->get_path_type(*parent, directory);
    if (type == path_type::symlink) return type;
    struct stat status{};
    if (type != path_type::directory || !read_path_status(directory, status)) return path_type::missing;
    parent = &subdirectories_.emplace_back(std::move(directory), status);
  }
  return path.ends_with('/') ? path_type::directory : cache_->get_path_type(*parent, path);
}

std::optional<directory_entry> directory_view::find_entry(std::string name) const {
  if (root_.path.empty()) return std::nullopt;
  std::string path = http::join_path(root_.path, name);
  path_type type = find_path_type(path, path.size() - name.size());
  if (type == path_type::symlink) {
    path = resolve_path(path);
    if (!options_->allow_external_symlinks && !is_within_root(path)) return std::nullopt;
    type = read_path_type(path);
  }
  if (type != path_type::regular && type != path_type::directory) return std::nullopt;
  return directory_entry{
      .name = std::move(name), .path = std::move(path), .is_directory = type == path_type::directory};
}

// The root is resolved again, because one of its components can have become a symbolic link since it was cached.
bool directory_view::is_within_root(const std::string& resolved_path) const {
  const std::string root = resolve_path(root_.path);
  return !root.empty() && (resolved_path == root || resolved_path.starts_with(http::join_path(root, "")));
}

std::optional<directory_entry> directory_view::find_file(std::string name) const {
  auto entry = find_entry(std::move(name));
  if (entry && entry->is_directory) entry.reset();
  return entry;
}

response directory_view::send_file(const request& incoming, const directory_entry& original,
                                   std::string_view cache_control) const {
  std::vector<http::content_coding> codings;
  std::map<http::content_coding, std::string> variant_paths;
  for (const auto& [coding, suffix] : precompressed_suffixes) {
    auto variant = options_->precompressed ? find_file(original.name + suffix) : std::nullopt;
    if (!variant || is_outdated_variant(*variant, original)) continue;
    codings.push_back(coding);
    variant_paths.emplace(coding, std::move(variant->path));
  }
  const auto selected = http::select_coding(incoming.headers(), codings);

  // Each variant has its own entity tag, because the tag is a digest of the file that is sent.
  response result = file(incoming, selected ? variant_paths.at(*selected) : original.path);
  if (!codings.empty()) result.add_vary("Accept-Encoding");
  if (result.status() >= 400) return result;
  if (!cache_control.empty()) result.set_header("Cache-Control", cache_control);
  if (result.status() == 304) return result;
  // The path of a variant, or the target of a symbolic link, can have another extension.
  const std::string_view media_type = http::get_media_type(original.name);
  if (result.header("Content-Type") != media_type) result.set_header("Content-Type", media_type);
  result.set_header("X-Content-Type-Options", "nosniff");
  if (selected) result.set_header("Content-Encoding", http::get_coding_name(*selected));
  return result;
}

}  // namespace lastcall
