#include "http/message/media_types.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <lastcall/core/from_text.hpp>

namespace lastcall::http {
namespace {

// The table is built in, because a container image usually has no /etc/mime.types.
constexpr auto media_types_by_extension = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".html", "text/html; charset=utf-8"},
    {".htm", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".mjs", "text/javascript; charset=utf-8"},
    {".cjs", "text/javascript; charset=utf-8"},
    {".txt", "text/plain; charset=utf-8"},
    {".text", "text/plain; charset=utf-8"},
    {".log", "text/plain; charset=utf-8"},
    {".md", "text/markdown; charset=utf-8"},
    {".markdown", "text/markdown; charset=utf-8"},
    {".csv", "text/csv; charset=utf-8"},
    {".tsv", "text/tab-separated-values; charset=utf-8"},
    {".ics", "text/calendar; charset=utf-8"},
    {".vcf", "text/vcard; charset=utf-8"},
    {".vtt", "text/vtt; charset=utf-8"},
    {".json", "application/json"},
    {".map", "application/json"},
    {".jsonld", "application/ld+json"},
    {".geojson", "application/geo+json"},
    {".ndjson", "application/x-ndjson"},
    {".webmanifest", "application/manifest+json"},
    {".xml", "application/xml"},
    {".xhtml", "application/xhtml+xml"},
    {".xsl", "application/xslt+xml"},
    {".xslt", "application/xslt+xml"},
    {".rss", "application/rss+xml"},
    {".atom", "application/atom+xml"},
    {".yaml", "application/yaml"},
    {".yml", "application/yaml"},
    {".toml", "application/toml"},
    {".wasm", "application/wasm"},
    {".pdf", "application/pdf"},
    {".rtf", "application/rtf"},
    {".epub", "application/epub+zip"},
    {".doc", "application/msword"},
    {".xls", "application/vnd.ms-excel"},
    {".ppt", "application/vnd.ms-powerpoint"},
    {".docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"},
    {".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
    {".pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"},
    {".odt", "application/vnd.oasis.opendocument.text"},
    {".ods", "application/vnd.oasis.opendocument.spreadsheet"},
    {".odp", "application/vnd.oasis.opendocument.presentation"},
    {".zip", "application/zip"},
    {".gz", "application/gzip"},
    {".tgz", "application/gzip"},
    {".tar", "application/x-tar"},
    {".bz2", "application/x-bzip2"},
    {".xz", "application/x-xz"},
    {".zst", "application/zstd"},
    {".7z", "application/x-7z-compressed"},
    {".apk", "application/vnd.android.package-archive"},
    {".svg", "image/svg+xml"},
    {".png", "image/png"},
    {".apng", "image/apng"},
    {".jpg", "image/jpeg"},
    {".jpeg", "image/jpeg"},
    {".gif", "image/gif"},
    {".webp", "image/webp"},
    {".avif", "image/avif"},
    {".jxl", "image/jxl"},
    {".heic", "image/heic"},
    {".bmp", "image/bmp"},
    {".tif", "image/tiff"},
    {".tiff", "image/tiff"},
    {".ico", "image/x-icon"},
    {".woff2", "font/woff2"},
    {".woff", "font/woff"},
    {".ttf", "font/ttf"},
    {".otf", "font/otf"},
    {".eot", "application/vnd.ms-fontobject"},
    {".mp3", "audio/mpeg"},
    {".wav", "audio/wav"},
    {".ogg", "audio/ogg"},
    {".oga", "audio/ogg"},
    {".opus", "audio/ogg"},
    {".m4a", "audio/mp4"},
    {".aac", "audio/aac"},
    {".flac", "audio/flac"},
    {".weba", "audio/webm"},
    {".mp4", "video/mp4"},
    {".m4v", "video/mp4"},
    {".webm", "video/webm"},
    {".ogv", "video/ogg"},
    {".mov", "video/quicktime"},
    {".mpeg", "video/mpeg"},
    {".mpg", "video/mpeg"},
    {".avi", "video/x-msvideo"},
    {".mkv", "video/matroska"},
    {".ts", "video/mp2t"},
    {".m4s", "video/iso.segment"},
    {".m3u8", "application/vnd.apple.mpegurl"},
    {".mpd", "application/dash+xml"},
    {".gltf", "model/gltf+json"},
    {".glb", "model/gltf-binary"},
});

/// Packs the last eight characters of `extension`, in lower case, into a number for a binary search.
constexpr std::uint64_t make_extension_key(std::string_view extension) noexcept {
  std::uint64_t key = 0;
  for (const char character : extension) key = key << 8U | static_cast<unsigned char>(character) | 0x20U;
  return key;
}

/// The key of each extension and its index in `media_types_by_extension`, sorted by key.
constexpr auto extension_index = [] {
  std::array<std::pair<std::uint64_t, std::size_t>, media_types_by_extension.size()> keys{};
  for (std::size_t index = 0; index < keys.size(); ++index) {
    keys[index] = {make_extension_key(media_types_by_extension[index].first), index};
  }
  std::ranges::sort(keys);
  return keys;
}();

}  // namespace

std::string_view get_media_type(std::string_view file_name) noexcept {
  const auto has_suffix = [file_name](std::string_view suffix) {
    return equal_ignoring_case(file_name.substr(file_name.size() - std::min(file_name.size(), suffix.size())), suffix);
  };
  const std::uint64_t key = make_extension_key(file_name.substr(std::min(file_name.rfind('.'), file_name.size())));
  const auto* const found = std::ranges::lower_bound(extension_index, key, {}, [](auto item) { return item.first; });
  if (found != extension_index.end()) {
    const auto& [extension, media_type] = media_types_by_extension[found->second];
    if (has_suffix(extension)) return media_type;
  }
  // This file is in .well-known, and its name must have no extension.
  return has_suffix("apple-app-site-association") ? "application/json" : unknown_media_type;
}

}  // namespace lastcall::http
