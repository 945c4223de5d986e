// The part of a client connection with which a proxy moves large bodies between two sockets without copying them.

#include <algorithm>
#include <cassert>
#include <utility>

#include "client/connection.hpp"

namespace lastcall::http_client {

void connection::send_spliced(std::string bytes, std::size_t offset, splice_pipe& pipe) {
  assert(!tls_ && can_send() && !is_write_blocked());
  const std::size_t total_size = bytes.size() + pipe.size();
  const std::size_t suffix_size = bytes.size() - offset;
  const bool has_succeeded = pipe.write_to(socket_.get(), bytes, offset);
  if (!has_succeeded) return handle_send_error();
  written_bytes_ += total_size - bytes.size();
  const bool is_partial_splice = bytes.size() > suffix_size;
  if (!bytes.empty()) send(std::move(bytes));
  // A partial `splice` can consume ECONNRESET without reporting it, so the EPIPE that follows does not prove a FIN.
  if (is_partial_splice && !can_send()) state_.record_send_error(false);
}

bool connection::should_splice_body() noexcept {
  // Each chunk needs three system calls, so copying a smaller one is faster.
  constexpr std::size_t min_segment_size = std::size_t{12} << 10U;
  return is_open() && !tls_ && !response_reader_.has_unparsed_input() &&
         get_parser().get_segment_size() >= min_segment_size;
}

void connection::splice_body(splice_pipe& pipe, std::string& tail, std::size_t max_bytes) {
  constexpr std::size_t max_chunk_line_size = 32;
  assert(loop_.is_current() && should_splice_body() && tail.empty());
  while (tail.empty() && pipe.size() < max_bytes && state_.can_read() && should_splice_body()) {
    const auto size = std::min<std::uint64_t>(get_parser().get_remaining_data_size(), max_bytes - pipe.size());
    if (size == 0) {
      // The few data bytes that are read with a chunk size line join the others, so that all leave in one call.
      read_through_parser(tail, max_chunk_line_size);
      if (pipe.try_append(tail)) tail.clear();
      continue;
    }
    const ssize_t byte_count = pipe.read_from(socket_.get(), static_cast<std::size_t>(size));
    if (byte_count < 0) handle_read_error();
    if (byte_count > 0) get_parser().skip_raw_body(static_cast<std::size_t>(byte_count));
    // Only `recv` can show that the socket is empty or has ended.
    if (byte_count == 0 && pipe.size() == 0) return receive(tail, memory_budget::min_stream_capacity);
    if (std::cmp_less(byte_count, size)) break;
  }
  throw_if_input_failed();
}

}  // namespace lastcall::http_client
