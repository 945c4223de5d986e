#include "server/file/file_producer.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>

#include "server/file/file_reader.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {
namespace {

std::string read_chunk_or_throw(const os::descriptor& source, http::byte_range range) {
  std::string chunk;
  os::check_syscall(read_chunk(source, range, read_mode::blocking, chunk) ? 0 : -1, "cannot read the file");
  return chunk;
}

// A rename or an unlink changes neither value. A file that has grown is taken to be a log, whose start is unchanged.
void throw_if_overwritten(const os::descriptor& source, const os::inode_version& original) {
  struct stat status{};
  os::check_syscall(::fstat(source.get(), &status), "cannot read the file");
  const os::inode_version current = os::get_inode_version(status);
  if (current.modification_time != original.modification_time && current.size <= original.size) {
    throw std::runtime_error{"the file was modified while it was being sent"};
  }
}

task<> write_file_slice(file_slice slice, byte_pipe& pipe) {
  pipe.mark_started();
  while (slice.size > 0) {
    const std::size_t size = std::min(slice.size, pipe.get_capacity());
    std::string chunk = slice.content->snapshot ? read_chunk_or_throw(slice.content->snapshot, {slice.offset, size})
                                                : slice.content->bytes.substr(slice.offset, size);
    slice.offset += size;
    slice.size -= size;
    co_await pipe.write(std::move(chunk));
  }
}

task<> write_file_range(const os::descriptor& source, file_entry& entry, http::byte_range range, byte_pipe& pipe) {
  const bool is_whole_file = range.count == entry.size;
  pipe.mark_started();
  while (range.count > 0) {
    const http::byte_range chunk_range{range.first, std::min<std::uint64_t>(range.count, pipe.get_capacity())};
    // Data in the page cache is read on the event loop. Only a read that would wait for the disk runs on a thread.
    std::string chunk;
    if (!read_chunk(source, chunk_range, read_mode::page_cache_only, chunk) || chunk.empty()) {
      const auto read_from_disk = [&](const std::stop_token&) { chunk = read_chunk_or_throw(source, chunk_range); };
      co_await detail::run_blocking(nullptr, read_from_disk, true);
    }
    if (chunk.empty()) throw std::runtime_error{"the file was truncated while it was being sent"};
    range.first += chunk.size();
    range.count -= chunk.size();
    if (range.count == 0) {
      throw_if_overwritten(source, entry.inode);
      if (is_whole_file) entry.is_in_page_cache = true;
    }
    co_await pipe.write(std::move(chunk));
  }
}

}  // namespace

detail::producer make_slice_producer(file_slice slice) {
  const auto run = [](exchange& current, const std::shared_ptr<byte_pipe>& pipe) {
    return write_file_slice(current.get_response().get_producer()->stored_body, *pipe);
  };
  const std::size_t size = slice.size;
  return {.run = run, .length = size, .stored_body = std::move(slice)};
}

detail::producer make_reading_producer(os::descriptor source, std::shared_ptr<file_entry> entry,
                                       http::byte_range range) {
  auto run = [descriptor = std::move(source), version = std::move(entry), range](
                 exchange&, const std::shared_ptr<byte_pipe>& pipe) {
    return write_file_range(descriptor, *version, range, *pipe);
  };
  return {.run = std::move(run), .length = range.count};
}

}  // namespace lastcall
