#include "io/write_queue.hpp"

#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <ranges>
#include <utility>

#include "io/sigpipe_guard.hpp"

namespace lastcall {

void write_queue::append(std::string chunk) {
  constexpr std::size_t coalescing_threshold = 4096;
  const std::size_t chunk_size = chunk.size();
  const bool can_coalesce = !chunks_.empty() && !chunks_.back().slice.content &&
                            chunks_.back().size() < coalescing_threshold && chunk_size < coalescing_threshold;
  if (can_coalesce) {
    chunks_.back().bytes += chunk;
  } else if (!chunk.empty()) {
    chunks_.push_back({.bytes = std::move(chunk)});
  }
  size_ += chunk_size;
  charge_.set_size(get_buffered_bytes());
}

void write_queue::append_snapshot(file_slice slice) {
  assert(slice.content->snapshot && slice.size > 0);
  const std::size_t slice_size = slice.size;
  chunks_.push_back({.slice = std::move(slice)});
  size_ += slice_size;
  snapshot_size_ += slice_size;
}

bool write_queue::write_to(int socket) {
  while (size_ > 0) {
    const ssize_t result = chunks_.front().slice.content ? send_snapshot(socket) : send_strings(socket);
    if (result >= 0) {
      remove_prefix(static_cast<std::size_t>(result));
    } else if (errno != EINTR) {  // A signal interrupts `sendfile` even on a non-blocking socket.
      return errno == EAGAIN;
    }
  }
  return true;
}

ssize_t write_queue::send_strings(int socket) {
  std::array<iovec, 16> vectors{};
  msghdr message{.msg_iov = vectors.data()};
  for (queued_chunk& chunk : chunks_ | std::views::take(vectors.size())) {
    // MSG_MORE lets the head of a response share a segment with its body.
    if (chunk.slice.content) return ::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_MORE);
    const std::size_t offset = message.msg_iovlen == 0 ? front_offset_ : 0;
    vectors[message.msg_iovlen++] = {.iov_base = chunk.bytes.data() + offset, .iov_len = chunk.size() - offset};
  }
  return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t write_queue::send_snapshot(int socket) const noexcept {
  const file_slice& slice = chunks_.front().slice;
  auto offset = static_cast<off_t>(slice.offset + front_offset_);
  const std::size_t size = slice.size - front_offset_;
  const ssize_t result =
      write_without_sigpipe(size, [&] { return ::sendfile(socket, slice.content->snapshot.get(), &offset, size); });
  assert(result != 0);  // A snapshot never shrinks.
  return result;
}

void write_queue::remove_prefix(std::size_t byte_count) noexcept {
  size_ -= byte_count;
  front_offset_ += byte_count;
  while (!chunks_.empty() && front_offset_ >= chunks_.front().size()) {
    front_offset_ -= chunks_.front().size();
    snapshot_size_ -= chunks_.front().slice.size;
    chunks_.pop_front();
  }
  charge_.set_size(get_buffered_bytes());
}

}  // namespace lastcall
