#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <lastcall/http/request.hpp>

#include "io/byte_pipe.hpp"
#include "io/memory_budget.hpp"
#include "os/limits/buffer_expander.hpp"

namespace lastcall {

/// Empties `buffer`. A small allocation is retained for the next request, and a large one is freed.
inline void clear_for_reuse(std::string& buffer) noexcept {
  constexpr std::size_t max_retained_capacity = 4096;
  if (buffer.capacity() > max_retained_capacity) [[unlikely]] {
    std::string{}.swap(buffer);
  }
  buffer.clear();
}

/// The body of one request, and the request's charge to the memory budget. The body is either buffered in
/// `request_parts::body` before the handler starts, or streamed to a running handler through an upload pipe.
class request_body {
 public:
  request_body(detail::request_parts& parts, memory_budget& budget) noexcept : parts_{parts}, charge_{budget} {}

  /// Prepares to buffer the body. `content_length` is 0 if the client did not state a length.
  void begin_buffering(std::uint64_t content_length);
  /// Returns the string to which the session appends a buffered body.
  [[nodiscard]] std::string& get_buffer();
  void begin_upload(std::shared_ptr<byte_pipe> pipe) noexcept { upload_pipe_ = std::move(pipe); }
  /// Returns null unless the body is streamed.
  [[nodiscard]] const std::shared_ptr<byte_pipe>& get_upload_pipe() const noexcept { return upload_pipe_; }

  /// Returns true while the client waits for `100 Continue`.
  [[nodiscard]] bool expects_continue() const noexcept { return expects_continue_; }
  void set_expects_continue(bool value) noexcept { expects_continue_ = value; }

  /// Returns true if `byte_count` resets `body_timeout`: after each 1 KiB, or after any byte of a streamed upload.
  [[nodiscard]] bool record_progress(std::size_t byte_count) noexcept;

  /// Returns the memory that the buffered body uses. A running handler owns the buffer, so call it only before that.
  [[nodiscard]] std::size_t get_buffered_size() const noexcept;
  /// Returns the memory that the headers and trailers use.
  [[nodiscard]] std::size_t get_header_size() const noexcept;
  [[nodiscard]] std::size_t get_charged_bytes() const noexcept { return charge_.get_bytes(); }
  void set_charge(std::size_t size) noexcept { charge_.set_size(size); }

  /// Releases the body once the handler has ended, because the response can wait a long time for its client.
  void release_buffer() noexcept {
    clear_for_reuse(parts_.body);
    charge_.set_size(parts_.head.size());
  }
  /// Frees the body of a request that was rejected for lack of memory.
  void discard_buffer() noexcept;

 private:
  detail::request_parts& parts_;
  memory_charge charge_;
  std::shared_ptr<byte_pipe> upload_pipe_;
  os::buffer_expander expander_;
  std::uint64_t content_length_ = 0;
  std::size_t bytes_since_progress_ = 0;
  bool expects_continue_ = false;
};

}  // namespace lastcall
