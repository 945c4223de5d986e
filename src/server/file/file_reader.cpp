#include "server/file/file_reader.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "os/file_status.hpp"
#include "os/net/socket_features.hpp"

namespace lastcall {
namespace {

// The kernel denies a read lease with EAGAIN while any process can write to the file. A writer that opens the file
// before the lease is released causes a signal, so the fatal SIGIO is replaced with SIGURG, which is ignored by
// default.
//
// Only the file's owner and root may request a lease. The kernel writes a dirty page back within about 35 s, and the
// next write to it updates the change time again. So a file that has been unchanged for longer has no such page.
bool may_have_unseen_writer(const os::descriptor& source, std::time_t change_time) noexcept {
  constexpr std::time_t max_writeback_seconds = 60;
  if (::fcntl(source.get(), F_SETSIG, SIGURG) == 0 && ::fcntl(source.get(), F_SETLEASE, F_RDLCK) == 0) {
    ::fcntl(source.get(), F_SETLEASE, F_UNLCK);
    return false;
  }
  return errno == EAGAIN || std::time(nullptr) - change_time < max_writeback_seconds;
}

}  // namespace

bool read_chunk(const os::descriptor& source, http::byte_range range, read_mode mode, std::string& chunk) {
  ssize_t byte_count = 0;
  chunk.resize_and_overwrite(range.count, [&](char* destination, std::size_t size) {
    const iovec buffer{.iov_base = destination, .iov_len = size};
    byte_count = ::preadv2(source.get(), &buffer, 1, static_cast<off_t>(range.first),
                           mode == read_mode::blocking ? 0 : RWF_NOWAIT);
    return std::max<ssize_t>(byte_count, 0);
  });
  return byte_count >= 0;
}

std::optional<file_content> copy_to_string(const os::descriptor& source, http::byte_range range, read_mode mode) {
  file_content content;
  if (!read_chunk(source, range, mode, content.bytes) || content.bytes.size() != range.count) return std::nullopt;
  return content;
}

std::optional<file_content> copy_to_snapshot(const os::descriptor& source, std::uint64_t size, read_mode mode) {
  constexpr std::uint64_t max_chunk_size = 64U << 10U;
  // A write beyond this limit would raise SIGXFSZ.
  rlimit size_limit{};
  if (::getrlimit(RLIMIT_FSIZE, &size_limit) != 0 || size_limit.rlim_cur < size) return std::nullopt;
  os::descriptor snapshot{::memfd_create("lastcall-file", MFD_CLOEXEC)};
  if (!snapshot) return std::nullopt;
  std::string chunk;
  for (std::uint64_t offset = 0; offset < size; offset += chunk.size()) {
    const bool is_copied = read_chunk(source, {offset, std::min(size - offset, max_chunk_size)}, mode, chunk) &&
                           !chunk.empty() &&
                           std::cmp_equal(::write(snapshot.get(), chunk.data(), chunk.size()), chunk.size());
    if (!is_copied) return std::nullopt;
  }
  return file_content{.snapshot = std::move(snapshot)};
}

// Only the first write to a page through a shared mapping updates the change time, as does only the start of a `write`.
bool does_change_time_track_content(const os::descriptor& source, std::time_t change_time) noexcept {
  if (os::is_kernel_emulated()) return false;  // gVisor also corrupts large zero-copy writes to a socket.
  struct statfs status{};
  return ::fstatfs(source.get(), &status) == 0 && os::is_local_file_system(status) &&
         !may_have_unseen_writer(source, change_time);
}

}  // namespace lastcall
