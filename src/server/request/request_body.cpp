#include "server/request/request_body.hpp"

#include <algorithm>
#include <cassert>

#include "os/limits/allocator.hpp"

namespace lastcall {

[[gnu::noinline]] void request_body::begin_buffering(std::uint64_t content_length) {
  // Content-Length is untrusted, so the first reservation is capped.
  constexpr std::uint64_t max_initial_capacity = std::uint64_t{128} << 10U;
  assert(!upload_pipe_);
  content_length_ = content_length;
  parts_.body.reserve(std::min(content_length, max_initial_capacity));
}

std::string& request_body::get_buffer() {
  assert(!upload_pipe_);
  expander_.prepare_append(parts_.body, parts_.body.size(), content_length_);
  return parts_.body;
}

bool request_body::record_progress(std::size_t byte_count) noexcept {
  constexpr std::size_t min_progress_bytes = 1024;
  bytes_since_progress_ += byte_count;
  if (!upload_pipe_ && bytes_since_progress_ < min_progress_bytes) return false;
  bytes_since_progress_ = 0;
  return true;
}

std::size_t request_body::get_buffered_size() const noexcept {
  return expander_.estimate_memory(parts_.body);
}

std::size_t request_body::get_header_size() const noexcept {
  // A large head has grown by doubling. The capacity of a small head can be left from an earlier request.
  const std::string& head = parts_.head;
  return (head.size() < memory_budget::min_charge ? head.size() : head.capacity()) + parts_.trailer_section.size();
}

void request_body::discard_buffer() noexcept {
  const std::size_t freed_bytes = parts_.body.capacity();
  std::string{}.swap(parts_.body);
  charge_.set_size(parts_.head.capacity());
  os::trim_heap_after_free(freed_bytes);
}

}  // namespace lastcall
