#pragma once

#include <deque>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "drill/record.hpp"
#include "os/descriptor.hpp"

namespace lastcall::drill {

/// A pipe for the service's output. It keeps the last 40 lines in `lines`, each truncated to 500 bytes.
class output_capture {
 public:
  /// Clears `lines`, and reads the pipe whenever `io` runs.
  output_capture(boost::asio::io_context& io, std::deque<output_line>& lines);
  output_capture(const output_capture&) = delete;
  output_capture& operator=(const output_capture&) = delete;

  /// Transfers the write end of the pipe to the caller.
  [[nodiscard]] os::descriptor take_write_end() noexcept { return std::move(write_end_); }
  /// Reads up to 64 KiB without blocking.
  void read_available();

 private:
  void start_wait();
  void append_character(char character, time_point read_time);

  boost::asio::posix::stream_descriptor read_end_;
  os::descriptor write_end_;
  std::deque<output_line>& lines_;
  bool is_at_line_start_ = true;
};

}  // namespace lastcall::drill
