#include "os/log/log_output.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <utility>

#include "os/log/raw_output.hpp"

namespace lastcall::os {
namespace {

/// A write to a regular file is atomic at any size, and one to a pipe up to PIPE_BUF bytes.
std::size_t find_atomic_write_size(int descriptor) noexcept {
  constexpr std::size_t file_write_size = 64UZ << 10U;
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? file_write_size : PIPE_BUF;
}

std::size_t count_records(std::string_view lines) noexcept {
  std::size_t count = 0;
  for (; !lines.empty(); lines.remove_prefix(get_first_record_size(lines))) ++count;
  return count;
}

}  // namespace

log_output::log_output(int descriptor, log_format format)
    : descriptor_{descriptor},
      format_{resolve_log_format(format, descriptor)},
      atomic_write_size_{find_atomic_write_size(descriptor)} {}

log_output::log_output(log_sink consumer) : consumer_{std::move(consumer)} {}

log_write_result log_output::write(std::span<log_entry> entries) noexcept {
  log_write_result result;
  for (log_entry& entry : entries) {
    try {
      if (consumer_) {
        consumer_(std::move(entry.record));
      } else {
        append_lines(entry, result);
      }
    } catch (...) {
      result.lost_count += entry.record_count;
      result.error = consumer_ ? 0 : ENOMEM;
    }
  }
  write_pending_lines(result);
  return result;
}

void log_output::grow_buffer() const noexcept {
  if (!consumer_) grow_output_buffer(descriptor_);
}

void log_output::append_lines(const log_entry& entry, log_write_result& result) {
  std::string record_line;
  if (entry.formatted_lines.empty()) {
    const log_record& record = entry.record;
    formatter_.append_line(record_line, {.level = record.level, .message = record.message, .fields = record.fields},
                           entry.time);
  }
  const std::string& lines = entry.formatted_lines.empty() ? record_line : entry.formatted_lines;
  if (pending_lines_.size() + lines.size() > atomic_write_size_) write_pending_lines(result);
  pending_lines_ += lines;
}

void log_output::write_pending_lines(log_write_result& result) noexcept {
  if (pending_lines_.empty()) return;
  if (has_partial_line_) has_partial_line_ = write_all(descriptor_, "\n") == 0;
  const std::size_t written = has_partial_line_ ? 0 : write_all(descriptor_, pending_lines_);
  if (written < pending_lines_.size()) {
    result.error = errno;
    result.lost_count += count_records(std::string_view{pending_lines_}.substr(written));
    if (written > 0) has_partial_line_ = pending_lines_[written - 1] != '\n';
  }
  pending_lines_.clear();
  if (pending_lines_.capacity() > 4 * atomic_write_size_) std::string{}.swap(pending_lines_);
}

}  // namespace lastcall::os
