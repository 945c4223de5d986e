#include <algorithm>
#include <format>
#include <system_error>
#include <utility>

#include <lastcall/middleware/static_directory.hpp>

#include "http/message/field_lists.hpp"
#include "http/message/media_types.hpp"
#include "http/message/public_path.hpp"
#include "http/message/syntax.hpp"
#include "middleware/directory_view.hpp"

namespace lastcall {
namespace {

void trim_path_slashes(std::string& path) {
  path.erase(path.find_last_not_of('/') + 1).erase(0, path.find_first_not_of('/'));
}

/// Returns true if `name` equals or is below one of `directories`. An empty entry is the root.
bool is_within_directories(std::string_view name, const std::vector<std::string>& directories) {
  return std::ranges::any_of(directories, [name](std::string_view directory) {
    return directory.empty() || name == directory || (name.starts_with(directory) && name[directory.size()] == '/');
  });
}

/// Returns true if the router and the file system would split `path` differently. Such a path could reach a file
/// without passing the middleware of the group that covers it.
bool has_ambiguous_separator(std::string_view path) {
  return path.contains("//") || path.contains("%2F") || path.contains("%2f");
}

/// Returns true if `incoming` names `text/html`, as a navigation does. Scripts and API clients send `*/*`.
bool accepts_html_page(const request& incoming) {
  return http::has_matching_item(incoming.headers(), "Accept", [](std::string_view item) {
    const std::string_view media_type = item.substr(0, item.find(';'));
    const std::size_t weight_start = item.rfind("q=");
    const bool is_excluded =
        weight_start != std::string_view::npos && from_text<double>::parse(item.substr(weight_start + 2)) == 0.0;
    return equal_ignoring_case(http::trim_whitespace(media_type), "text/html") && !is_excluded;
  });
}

/// Redirects to the same URL with a trailing slash, which the relative links of an index page need.
response redirect_to_directory(const request& incoming) {
  std::string location;
  // Browsers read a backslash as a slash, so "/\host" would lead to another site.
  for (const char byte : incoming.path()) location += byte == '\\' ? std::string{"%5C"} : std::string{byte};
  location.append("/").append(incoming.target().substr(incoming.path().size()));
  return redirect(location, 301).set_header("Cache-Control", "no-cache");
}

}  // namespace

static_directory::static_directory(const std::filesystem::path& directory, static_directory_options options)
    : directory_{directory.empty() ? directory : std::filesystem::absolute(directory)}, options_{std::move(options)} {
  trim_path_slashes(options_.index);
  trim_path_slashes(options_.fallback);
  std::ranges::for_each(options_.api_paths, trim_path_slashes);
  std::ranges::for_each(options_.immutable, trim_path_slashes);
  try {
    option_error_ = find_option_error();
  } catch (const std::system_error& failure) {
    option_error_ = failure.what();
  }
  if (option_error_.empty()) return;
  option_error_ = std::format("static_directory {:?}: {}", directory_.native(), option_error_);
}

std::string static_directory::find_option_error() const {
  if (!std::filesystem::is_directory(directory_)) return "there is no such directory";
  if (!http::is_single_line(options_.cache_control)) return "cache_control has a control character";
  if (!http::is_public_path(options_.index) || options_.index.contains('/')) {
    return std::format("index {:?} must be a file name that does not begin with a dot", options_.index);
  }
  if (options_.fallback.empty()) return {};
  if (!http::is_public_path(options_.fallback) || !directory_view{directory_, options_}.find_file(options_.fallback)) {
    return std::format("fallback {:?} is not a file that the directory serves", options_.fallback);
  }
  return {};
}

std::optional<response> static_directory::operator()(const request& incoming) const {
  const std::string name = incoming.pattern().ends_with("{path...}") ? incoming.param("path") : "";
  if (!http::is_public_path(name) || has_ambiguous_separator(incoming.path())) return std::nullopt;

  const directory_view view{directory_, options_};
  auto entry = view.find_entry(name);
  if (entry && entry->is_directory) {
    entry = view.find_file(http::join_path(name, options_.index));
    if (entry && !incoming.path().ends_with('/')) return redirect_to_directory(incoming);
  }
  if (entry) return view.send_file(incoming, *entry, get_cache_control(entry->name));

  if (!is_fallback_path(name) || !accepts_html_page(incoming)) return std::nullopt;
  const auto page = view.find_file(options_.fallback);
  if (!page) return std::nullopt;
  return view.send_file(incoming, *page, "no-cache").add_vary("Accept");
}

bool static_directory::is_fallback_path(std::string_view name) const {
  return !options_.fallback.empty() && http::get_media_type(name) == http::unknown_media_type &&
         !is_within_directories(name, options_.api_paths) && !is_within_directories(name, options_.immutable);
}

std::string_view static_directory::get_cache_control(std::string_view name) const {
  if (http::get_media_type(name).starts_with("text/html")) return "no-cache";
  if (is_within_directories(name, options_.immutable)) return "max-age=31536000, immutable";
  return options_.cache_control;
}

}  // namespace lastcall
