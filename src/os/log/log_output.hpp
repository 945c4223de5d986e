#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include <lastcall/core/log.hpp>
#include <lastcall/os/log_writer.hpp>

#include "os/log/log_line.hpp"

namespace lastcall::os {

/// One record, or several that a `log_channel` has already formatted.
struct log_entry {
  log_record record{};
  std::string formatted_lines{};  ///< If it is not empty, it replaces `record`.
  std::size_t record_count = 1;
  std::size_t text_bytes = 0;
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
};

struct log_write_result {
  std::size_t lost_count = 0;
  int error = 0;  ///< The `errno` of the last failure, or 0 if a sink threw.
};

/// The destination of a `log_writer`: a descriptor or a user's sink.
class log_output {
 public:
  log_output(int descriptor, log_format format);
  explicit log_output(log_sink consumer);

  /// Writes `entries`, and may block or move from them. Call it on one thread only.
  log_write_result write(std::span<log_entry> entries) noexcept;

  /// Returns the maximum number of entries for one `write`. A user's sink may be slow for each entry, so its limit is
  /// 1.
  [[nodiscard]] std::size_t get_max_batch_size() const noexcept { return consumer_ ? 1 : 32; }
  /// Returns the format of the lines, or nullopt if the destination is a sink, which takes no formatted lines.
  [[nodiscard]] std::optional<log_format> get_format() const noexcept {
    return consumer_ ? std::nullopt : std::optional{format_};
  }
  /// Returns the size up to which one write does not interleave with those of other processes.
  [[nodiscard]] std::size_t get_atomic_write_size() const noexcept { return atomic_write_size_; }
  /// Lets a blocked `write` proceed if the kernel can buffer more. It is thread-safe.
  void grow_buffer() const noexcept;

 private:
  void append_lines(const log_entry& entry, log_write_result& result);
  void write_pending_lines(log_write_result& result) noexcept;

  int descriptor_ = -1;
  log_format format_ = log_format::json;
  std::size_t atomic_write_size_ = 0;
  log_line_formatter formatter_{format_};
  log_sink consumer_;
  std::string pending_lines_;
  bool has_partial_line_ = false;  ///< A failed write left the output without its line feed.
};

}  // namespace lastcall::os
