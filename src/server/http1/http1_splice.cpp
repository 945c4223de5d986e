// The part of an HTTP/1 session with which a proxy moves large bodies between two sockets without copying them.

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "io/splice_pipe.hpp"
#include "server/connection/session_host.hpp"
#include "server/http1/http1_session.hpp"

namespace lastcall {
namespace {

/// The size of a read that is expected to contain only the end of a chunk and the next chunk size line.
constexpr std::size_t chunk_line_read_size = 32;

/// Passes the next chunk size line to `parse_line`, and removes it from `socket` if that consumes it. Returns false,
/// and leaves the socket unchanged, otherwise.
bool consume_chunk_line(int socket, auto parse_line) {
  std::array<char, chunk_line_read_size> buffer{};
  const auto result = ::recv(socket, buffer.data(), buffer.size(), MSG_PEEK);
  std::string_view line{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(result, 0))};
  const std::size_t line_feed = line.find('\n', 2);  // The CRLF of the previous chunk comes first.
  if (line_feed == std::string_view::npos) return false;
  line = line.substr(0, line_feed + 1);
  parse_line(line);
  return line.empty() && ::recv(socket, buffer.data(), line_feed + 1, 0) > 0;
}

}  // namespace

splice_sink* http1_session::find_splice_sink() const noexcept {
  // Each segment needs three system calls, so copying a smaller one is faster.
  constexpr std::size_t min_segment_size = std::size_t{16} << 10U;
  if (read_state_ != http1_read_state::body) return nullptr;
  const byte_pipe* const upload = exchange_->get_upload_pipe().get();
  splice_sink* const sink = upload != nullptr ? upload->get_sink() : nullptr;
  if (sink == nullptr || request_->parser.get_body_progress().segment_size < min_segment_size) return nullptr;
  const bool is_usable = upload->get_status() == byte_pipe::status::open && sink->get_pipe().is_available() &&
                         sink->get_status() != splice_sink::status::closed;
  return is_usable ? sink : nullptr;
}

// The first bytes are always copied, because the proxy waits for them before it connects the sink.
bool http1_session::is_splice_sink_blocked() const noexcept {
  const splice_sink* const sink = find_splice_sink();
  return sink != nullptr && sink->get_status() == splice_sink::status::blocked &&
         request_->parser.get_body_progress().decoded_size > 0;
}

std::size_t http1_session::get_max_read_size() const noexcept {
  constexpr std::size_t max_size_before_splice = std::size_t{4} << 10U;
  if (read_state_ != http1_read_state::body) return max_size_before_splice;
  if (find_splice_sink() == nullptr) return SIZE_MAX;
  return request_->parser.get_body_progress().remaining_size > 0 ? max_size_before_splice : chunk_line_read_size;
}

// The parser has already checked the size of the segment against `max_body_bytes`.
std::ptrdiff_t http1_session::splice_input(int socket) {
  splice_sink* const sink = find_splice_sink();
  if (sink == nullptr || sink->get_status() != splice_sink::status::ready) return 0;
  http::http1_parser& parser = request_->parser;
  byte_pipe& upload = *exchange_->get_upload_pipe();
  const splice_pipe::transfer_scope pipe = sink->get_pipe().begin_transfer();
  const std::size_t capacity = upload.get_capacity();
  // Consecutive chunks are joined, so that they leave in full packets.
  while (const auto size =
             std::min<std::uint64_t>(parser.get_body_progress().remaining_size, capacity - pipe->size())) {
    const ssize_t result = pipe->read_from(socket, static_cast<std::size_t>(size));
    if (result < 0) return result;
    parser.skip_body_data(static_cast<std::size_t>(result));
    reduce_drain_input_limit(static_cast<std::size_t>(result));
    if (parser.get_framing().done || parser.get_body_progress().remaining_size > 0) break;
    if (!consume_chunk_line(socket, [this](std::string_view& line) { read_body(line); })) break;
  }
  const std::size_t byte_count = pipe->size();
  if (byte_count == 0) return 0;
  if (exchange_->record_body_progress(byte_count)) host_.record_progress();
  if (std::string prefix; upload.take(prefix) == byte_pipe::status::open) {
    sink->write_body(std::move(prefix), parser.get_framing().done);
  }
  if (parser.get_framing().done) complete_request();
  return static_cast<std::ptrdiff_t>(byte_count);
}

void http1_session::write_spliced_chunk() {
  if (host_.is_output_full()) return;
  splice_pipe& pipe = request_->output.body_pipe->accept_offer();
  host_.mark_response_output();
  begin_chunk(pipe.size());
  responses_.add_bytes(pipe.size());
  host_.splice_output(pipe);
  end_chunk();
}

}  // namespace lastcall
