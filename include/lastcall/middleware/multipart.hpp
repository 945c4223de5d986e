#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <lastcall/http/multipart_part.hpp>
#include <lastcall/http/request.hpp>
#include <lastcall/io/task.hpp>
#include <lastcall/server/upload.hpp>

namespace lastcall {

namespace http {
class multipart_parser;
}  // namespace http

/// Reads a `multipart/form-data` upload part by part, and buffers only one chunk of it. Each function throws an
/// `http_error` with status 400 for a malformed or truncated body, and with 413 for a body that exceeds a limit, so a
/// partial part never appears complete. Copies share one position in the body.
class multipart {
 public:
  /// Throws an `http_error` with status 415 if `incoming` has another `Content-Type`.
  multipart(const request& incoming, upload body, const multipart_limits& part_limits = {});

  /// Skips the rest of the current part. Returns the next part, or `std::nullopt` at the end of the body.
  [[nodiscard]] task<std::optional<multipart_part>> next_part() const;
  /// Returns the next chunk of the current part, which is never empty, or `std::nullopt` at the end of the part.
  [[nodiscard]] task<std::optional<std::string>> read() const;
  /// Returns the rest of the current part, which must not exceed `max_text_bytes`.
  [[nodiscard]] task<std::string> read_text() const;
  /// Writes the rest of the current part to a file on the service's pool, and returns its size. The file replaces
  /// `path` only when the part is complete. Throws `std::system_error` if it cannot be written.
  [[nodiscard]] task<std::uint64_t> save(std::filesystem::path path) const;

 private:
  upload body_;
  std::shared_ptr<http::multipart_parser> parser_;
};

/// The equivalent of `multipart` for a blocking handler.
class blocking_multipart {
 public:
  blocking_multipart(const request& incoming, blocking_upload body, const multipart_limits& part_limits = {});

  [[nodiscard]] std::optional<multipart_part> next_part() const;
  [[nodiscard]] std::optional<std::string> read() const;
  [[nodiscard]] std::string read_text() const;
  std::uint64_t save(const std::filesystem::path& path) const;

 private:
  blocking_upload body_;
  std::shared_ptr<http::multipart_parser> parser_;
};

}  // namespace lastcall
