#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

namespace lastcall {

/// A level of 0 disables its coding. Among the codings that a client accepts equally, the order of preference is zstd,
/// brotli and gzip.
struct compression_options {
  /// A body that is known to be smaller is not compressed.
  std::size_t min_bytes = 1024;
  int gzip_level = 6;    ///< At most 9.
  int brotli_level = 4;  ///< At most 11.
  int zstd_level = 3;    ///< At most 19.
  /// Media types to compress, such as "application/x-protobuf", in addition to the built-in text formats.
  std::vector<std::string> extra_types{};
};

/// Response middleware that compresses bodies, files and streams. Copies share their encoders. Thread-safe.
class compression_middleware {
 public:
  explicit compression_middleware(compression_options options);

  /// Selects a coding from `Accept-Encoding`, sets the headers of `outgoing`, and adds a body filter to it.
  void operator()(const request& incoming, response& outgoing) const;
  /// Returns what is wrong with the options, or an empty view. `routes::use` reports it.
  [[nodiscard]] std::string_view get_option_error() const noexcept;

 private:
  struct shared_state;
  std::shared_ptr<const shared_state> state_;
};

/// Returns the middleware for `app.use(lc::compress())`.
[[nodiscard]] compression_middleware compress(compression_options options = {});

}  // namespace lastcall
