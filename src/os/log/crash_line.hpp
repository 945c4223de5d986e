#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include <lastcall/os/log_writer.hpp>

namespace lastcall::os {

/// Reads the time zone and the generation, which a signal handler cannot do. Call it before a crash can be logged.
void prepare_crash_line();

/// The log line for a crash of the calling thread. Its functions are async-signal-safe.
class crash_line {
 public:
  /// The parts of `cause` are concatenated. `format` must not be `automatic`.
  crash_line(log_format format, std::initializer_list<std::string_view> cause) noexcept;

  [[nodiscard]] std::string_view get_text() const noexcept { return {buffer_.data(), size_}; }

 private:
  void append(std::string_view text) noexcept;
  /// Appends up to `max_size` bytes of `text`, with `?` for each byte that would need escaping.
  void append_printable(std::string_view text, std::size_t max_size) noexcept;
  void append_number(std::int64_t number, std::size_t min_width = 0) noexcept;
  void append_key(std::string_view key) noexcept;
  void append_time() noexcept;
  void append_routes() noexcept;

  bool is_json_;
  std::size_t size_ = 0;
  std::array<char, 2048> buffer_{};
};

}  // namespace lastcall::os
