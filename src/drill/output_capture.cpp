#include "drill/output_capture.hpp"

#include <unistd.h>

#include <array>
#include <string_view>

#include "os/process/children.hpp"

namespace lastcall::drill {

output_capture::output_capture(boost::asio::io_context& io, std::deque<output_line>& lines)
    : read_end_{io}, lines_{lines} {
  auto [read_end, write_end] = os::make_pipe();
  read_end_.assign(read_end.release());
  read_end_.native_non_blocking(true);
  write_end_ = std::move(write_end);
  lines_.clear();
  start_wait();
}

void output_capture::start_wait() {
  read_end_.async_wait(boost::asio::posix::descriptor_base::wait_read, [this](const boost::system::error_code& error) {
    if (error) return;
    read_available();
    if (read_end_.is_open()) start_wait();
  });
}

void output_capture::read_available() {
  if (!read_end_.is_open()) return;
  std::array<char, std::size_t{64} << 10U> buffer;
  const auto size = ::read(read_end_.native_handle(), buffer.data(), buffer.size());
  if (size == 0) read_end_.close();
  if (size <= 0) return;
  const time_point now = clock::now();
  for (const char character : std::string_view{buffer.data(), static_cast<std::size_t>(size)}) {
    append_character(character, now);
  }
}

void output_capture::append_character(char character, time_point read_time) {
  constexpr std::size_t max_line_count = 40;
  constexpr std::size_t max_line_length = 500;
  if (is_at_line_start_) lines_.push_back({.read_time = read_time});
  if (lines_.size() > max_line_count) lines_.pop_front();
  is_at_line_start_ = character == '\n';
  std::string& text = lines_.back().text;
  if (character != '\n' && character != '\r' && text.size() < max_line_length) text += character;
}

}  // namespace lastcall::drill
