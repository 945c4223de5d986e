#include "io/splice_pipe.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

#include "io/memory_budget.hpp"
#include "io/sigpipe_guard.hpp"
#include "os/net/socket_features.hpp"

namespace lastcall {

splice_pipe::splice_pipe() noexcept {
  // gVisor's `splice` corrupts a large write to a socket, and reports no error.
  if (os::is_kernel_emulated()) return;
  std::array ends{-1, -1};
  const bool is_open = ::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0;
  read_end_ = os::descriptor{ends[0]};
  write_end_ = os::descriptor{ends[1]};
  // This fails if the user has exceeded `fs.pipe-user-pages-soft`. The pipe then has two pages, and copying is faster.
  is_supported_ = is_open && ::fcntl(ends[0], F_SETPIPE_SZ, int{memory_budget::max_stream_capacity}) >= 0;
}

splice_pipe::transfer_scope splice_pipe::begin_transfer() noexcept {
  assert(is_available());
  return transfer_scope{this};
}

void splice_pipe::discard_content() noexcept {
  if (size_ == 0) return;
  const int error = errno;
  std::array<char, std::size_t{16} << 10U> buffer;  // NOLINT(*-member-init): the kernel fills it.
  while (size_ > 0) {
    const auto byte_count = ::read(read_end_.get(), buffer.data(), buffer.size());
    if (byte_count <= 0) break;  // The pipe is never available again.
    size_ -= static_cast<std::size_t>(byte_count);
  }
  errno = error;
}

bool splice_pipe::handle_failure() noexcept {
  // A signal interrupts `splice` even on a non-blocking socket.
  if (errno == EAGAIN || errno == ENOMEM || errno == EINTR) return false;
  const bool is_rejected = errno == EINVAL || errno == ENOSYS || errno == EPERM || errno == EOPNOTSUPP;
  if (is_rejected) is_supported_ = false;
  return !is_rejected;
}

// `splice` also moves nothing if the pipe is full, or if the socket is at the mark of urgent data.
ssize_t splice_pipe::read_from(int socket, std::size_t max_size) noexcept {
  const auto byte_count = ::splice(socket, nullptr, write_end_.get(), nullptr, max_size, SPLICE_F_NONBLOCK);
  if (byte_count < 0) return handle_failure() ? -1 : 0;
  size_ += static_cast<std::size_t>(byte_count);
  return byte_count;
}

bool splice_pipe::try_append(std::string_view bytes) noexcept {
  assert(bytes.size() <= PIPE_BUF);  // Such a write is atomic.
  if (!bytes.empty() && ::write(write_end_.get(), bytes.data(), bytes.size()) < 0) return false;
  size_ += bytes.size();
  return true;
}

bool splice_pipe::write_to(int socket, std::string& output, std::size_t offset) {
  assert(size_ > 0 && offset <= output.size());
  if (offset > 0) {
    const auto result = ::send(socket, output.data(), offset, MSG_NOSIGNAL | MSG_MORE);
    if (result < 0 && errno != EAGAIN) return false;
    const auto sent_size = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
    output.erase(0, sent_size);
    offset -= sent_size;
  }
  if (offset == 0) {
    const unsigned flags = SPLICE_F_NONBLOCK | (output.empty() ? 0U : SPLICE_F_MORE);
    const ssize_t result =
        write_without_sigpipe(size_, [&] { return ::splice(read_end_.get(), nullptr, socket, nullptr, size_, flags); });
    if (result < 0 && handle_failure()) return false;
    size_ -= static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  }
  move_content(output, offset);
  return true;
}

void splice_pipe::move_content(std::string& output, std::size_t offset) {
  if (size_ == 0) return;
  std::string result;
  result.resize_and_overwrite(output.size() + size_, [&](char* data, std::size_t size) -> std::size_t {
    if (std::cmp_not_equal(::read(read_end_.get(), data + offset, size_), size_)) return 0;
    output.copy(data, offset);
    std::ranges::copy(std::string_view{output}.substr(offset), data + offset + size_);
    return size;
  });
  if (result.empty()) throw std::system_error{std::make_error_code(std::errc::io_error), "read from a splice pipe"};
  size_ = 0;
  output.swap(result);
}

}  // namespace lastcall
