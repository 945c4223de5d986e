#pragma once

// Evaluates the conditional and range headers of a request for a file.

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/request.hpp>

namespace lastcall::http {

struct byte_range {
  std::uint64_t first = 0;
  std::uint64_t count = 0;  ///< It is 0 if the range is outside the file.
  friend bool operator==(const byte_range&, const byte_range&) = default;
};

/// Returns the range that the `Range` value `header` selects in a file of `size` bytes. Returns `std::nullopt` if the
/// header must be ignored because it is malformed or has several ranges.
std::optional<byte_range> parse_range(std::string_view header, std::uint64_t size) noexcept;

struct file_validators {
  std::string entity_tag;  ///< A strong tag, including its quotes.
  std::time_t modification_time = 0;
  /// False if other versions may have the same `modification_time`. A date then never validates a cached copy.
  bool is_time_reliable = false;
};

/// Evaluates conditional and range requests against one version of a file.
class file_version {
 public:
  /// A modification time after `now` is reported as `now` (RFC 9110, 8.8.2.1).
  file_version(file_validators validators, std::uint64_t size, std::time_t now);

  [[nodiscard]] const std::string& get_entity_tag() const noexcept { return validators_.entity_tag; }
  [[nodiscard]] const std::string& get_last_modified() const noexcept { return last_modified_; }

  enum class precondition_result : std::uint8_t { passed, not_modified, failed };
  /// Follows RFC 9110, 13.2.2, for GET and HEAD. Other methods pass, because their handler has already acted.
  [[nodiscard]] precondition_result evaluate_preconditions(const request& incoming) const;
  /// Returns the requested range, or `std::nullopt` if there is none or the client may have part of another version.
  [[nodiscard]] std::optional<byte_range> select_range(const request& incoming) const;

 private:
  [[nodiscard]] bool is_expected_version(const request& incoming) const;
  [[nodiscard]] bool is_cached_version(const request& incoming) const;
  [[nodiscard]] bool matches_date(std::optional<std::string_view> date) const;

  file_validators validators_;
  std::uint64_t size_;
  std::string last_modified_;
};

}  // namespace lastcall::http
