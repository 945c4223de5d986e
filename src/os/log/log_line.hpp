#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include <lastcall/core/log.hpp>
#include <lastcall/os/log_writer.hpp>

namespace lastcall::os {

/// A field that owns no memory. `key` must need no escape in either format.
struct log_field_view {
  std::string_view key;
  std::variant<std::string_view, std::int64_t, bool> value;
};

/// A record that owns no memory. The keys of `leading_fields` must be distinct, and none may be "time", "level" or
/// "message".
struct log_record_view {
  log_level level = log_level::info;
  std::string_view message{};
  std::span<const log_field_view> leading_fields{};
  std::span<const log_field> fields{};

  [[nodiscard]] log_record to_record() const;
};

/// Returns `format`, with `automatic` replaced by `text` if `descriptor` is a terminal and by `json` otherwise.
log_format resolve_log_format(log_format format, int descriptor) noexcept;

/// Returns a sink that passes to `sink` only the records at `min_level` or above.
log_sink filter_by_level(log_level min_level, log_sink sink);

/// Formats records as log lines. Text is escaped, so it cannot forge another line or inject terminal control sequences.
class log_line_formatter {
 public:
  explicit log_line_formatter(log_format format) noexcept : format_{format} {}

  /// Appends `record` to `output`, including its line feed. If it throws, `output` is unchanged.
  void append_line(std::string& output, const log_record_view& record, std::chrono::system_clock::time_point timestamp);

 private:
  log_format format_;
  std::optional<std::chrono::sys_seconds> cached_second_;
  std::string cached_prefix_;  ///< The start of each line in `cached_second_`, up to the milliseconds.
};

/// Returns `record` as a log line, including its line feed.
std::string format_log_line(const log_record& record, log_format format,
                            std::chrono::system_clock::time_point timestamp = std::chrono::system_clock::now());

/// Returns the size of the first record in `lines`, which is not empty and ends with a line feed. In the text format,
/// the indented lines of nested fields belong to the record above them.
std::size_t get_first_record_size(std::string_view lines) noexcept;

}  // namespace lastcall::os
