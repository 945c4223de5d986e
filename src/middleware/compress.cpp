#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <optional>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/middleware/compress.hpp>
#include <lastcall/server/stream.hpp>

#include "http/compression/encoder_pool.hpp"
#include "http/compression/negotiation.hpp"
#include "http/http1/response_writer.hpp"
#include "http/message/field_lists.hpp"
#include "os/limits/capacity.hpp"

namespace lastcall {
namespace {

bool is_text_format(std::string_view media_type) noexcept {
  constexpr auto suffixes = std::to_array<std::string_view>(
      {"+json", "+xml", "+yaml", "/json", "/xml", "/yaml", "/javascript", "/x-javascript", "/x-ndjson", "/jsonl",
       "/json-seq", "/toml", "/wasm", "/ttf", "/otf", "/bmp", "/x-icon", "/vnd.microsoft.icon"});
  const auto has_suffix = [media_type](std::string_view suffix) {
    return equal_ignoring_case(media_type.substr(media_type.size() - std::min(suffix.size(), media_type.size())),
                               suffix);
  };
  return equal_ignoring_case(media_type.substr(0, 5), "text/") || std::ranges::any_of(suffixes, has_suffix);
}

/// Returns true if `outgoing` is already encoded, has a digest of its bytes, or has `Cache-Control: no-transform`.
bool forbids_compression(const response& outgoing) {
  constexpr auto names =
      std::to_array<std::string_view>({"Content-Encoding", "Content-Digest", "Repr-Digest", "Digest", "Content-MD5"});
  return std::ranges::any_of(outgoing.headers(), [&](header_field field) {
    if (equal_ignoring_case(field.name, "Cache-Control")) return http::list_contains(field.value, "no-transform");
    return std::ranges::any_of(names, [&](std::string_view name) { return equal_ignoring_case(field.name, name); });
  });
}

// The encoder of a small buffered body is released at once. Any other stays until the client has read the body. Streams
// of unknown length can last for hours, so they leave half of the share to files and large bodies.
bool has_memory_for_encoder(const request& incoming, const response& outgoing) noexcept {
  constexpr std::size_t max_small_body_size = std::size_t{64} << 10U;
  if (!outgoing.is_streamed() && outgoing.body().size() <= max_small_body_size) return true;
  return get_memory_pressure(incoming) < (get_body_length(outgoing) ? 0.25 : 0.125);
}

/// Returns the weak form of the `ETag` of `outgoing`, or `nullopt` if it has no strong one.
std::optional<std::string> make_weak_tag(const response& outgoing) {
  const auto tag = outgoing.header("ETag");
  if (!tag || tag->starts_with("W/")) return std::nullopt;
  return std::format("W/{}", *tag);
}

// A 304 has no Content-Type. It must repeat the tag that the client has stored, which is weak for a compressed body.
void update_not_modified(const request& incoming, response& outgoing) {
  outgoing.add_vary("Accept-Encoding");
  const auto weak_tag = make_weak_tag(outgoing);
  const auto is_weak_tag = [&](std::string_view item) { return item == weak_tag; };
  if (weak_tag && http::has_matching_item(incoming.headers(), "If-None-Match", is_weak_tag)) {
    outgoing.set_header("ETag", *weak_tag);
  }
}

}  // namespace

struct compression_middleware::shared_state {
  explicit shared_state(compression_options initial_options) : options{std::move(initial_options)} {
    add_coding(http::content_coding::zstd, options.zstd_level, "zstd_level");
    add_coding(http::content_coding::brotli, options.brotli_level, "brotli_level");
    add_coding(http::content_coding::gzip, options.gzip_level, "gzip_level");
  }

  void add_coding(http::content_coding coding, int level, std::string_view option_name) {
    if (level < 0 || level > http::get_max_level(coding)) {
      option_error = std::format("compression_options::{} is {}, but must be from 0 to {}", option_name, level,
                                 http::get_max_level(coding));
    } else if (level > 0) {
      codings.push_back(coding);
      // Each event loop, and the thread for its large bodies, uses one encoder at a time.
      pools[std::to_underlying(coding)] =
          std::make_shared<http::encoder_pool>(coding, level, 2 * os::count_usable_cpus());
    }
  }

  [[nodiscard]] bool has_compressible_type(const response& outgoing) const {
    const std::string_view content_type = outgoing.header("Content-Type").value_or("");
    const std::string_view media_type = http::trim_whitespace(content_type.substr(0, content_type.find(';')));
    const auto is_media_type = [media_type](std::string_view extra) { return equal_ignoring_case(extra, media_type); };
    return is_text_format(media_type) || std::ranges::any_of(options.extra_types, is_media_type);
  }

  compression_options options;
  std::vector<http::content_coding> codings;                 ///< In order of preference.
  std::array<std::shared_ptr<http::encoder_pool>, 3> pools;  ///< Indexed by `content_coding`.
  std::string option_error;
};

compression_middleware::compression_middleware(compression_options options)
    : state_{std::make_shared<const shared_state>(std::move(options))} {}

void compression_middleware::operator()(const request& incoming, response& outgoing) const {
  if (forbids_compression(outgoing)) return;
  if (outgoing.status() == 304) return update_not_modified(incoming, outgoing);
  if (!http::may_have_body(outgoing.status()) || !state_->has_compressible_type(outgoing)) return;
  outgoing.add_vary("Accept-Encoding");

  // A range counts the bytes of the unencoded body.
  if (outgoing.status() == 206 || outgoing.header("Content-Range")) return;
  const auto length = get_body_length(outgoing);
  if (length && *length < std::max<std::size_t>(state_->options.min_bytes, 1)) return;
  if (http::list_contains(incoming.headers(), "Cache-Control", "no-transform")) return;
  const auto coding = http::select_coding(incoming.headers(), state_->codings);
  if (!coding || !has_memory_for_encoder(incoming, outgoing)) return;

  if (const auto weak_tag = make_weak_tag(outgoing)) outgoing.set_header("ETag", *weak_tag);
  outgoing.remove_header("Accept-Ranges").set_header("Content-Encoding", http::get_coding_name(*coding));
  outgoing.add_body_filter([pool = state_->pools[std::to_underlying(*coding)]](
                               std::optional<std::uint64_t> body_length) { return pool->make_filter(body_length); });
}

std::string_view compression_middleware::get_option_error() const noexcept {
  return state_->option_error;
}

compression_middleware compress(compression_options options) {
  return compression_middleware{std::move(options)};
}

}  // namespace lastcall
