#pragma once

// Finite streams: responses that are written in chunks, and that a drain waits for. For a stream that never ends by
// itself, see subscription.hpp.

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/http/event.hpp>
#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/io/stream_closed.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

class byte_pipe;

/// Writes the body of a streamed response from a coroutine.
class writer {
 public:
  explicit writer(std::shared_ptr<byte_pipe> pipe) noexcept : pipe_{std::move(pipe)} {}

  /// Queues `chunk`, and suspends while the stream's buffer is full. Throws `stream_closed` once nothing more can be
  /// sent, and `std::length_error` if `chunk` exceeds the stated length of the stream.
  [[nodiscard]] task<> write(std::string chunk) const;
  /// Writes `server_event` in the `text/event-stream` format.
  [[nodiscard]] task<> write(const event& server_event) const { return write(to_text(server_event)); }

 private:
  std::shared_ptr<byte_pipe> pipe_;
};

/// The equivalent of `writer` for a blocking producer. A write blocks the thread while the stream's buffer is full.
class blocking_writer {
 public:
  explicit blocking_writer(std::shared_ptr<byte_pipe> pipe) noexcept : pipe_{std::move(pipe)} {}
  void write(std::string chunk) const;
  void write(const event& server_event) const { write(to_text(server_event)); }

 private:
  std::shared_ptr<byte_pipe> pipe_;
};

namespace detail {
response make_stream(std::string_view content_type, std::move_only_function<task<>(writer&)> produce,
                     std::optional<std::uint64_t> length);
response make_blocking_stream(std::string_view content_type, std::move_only_function<void(blocking_writer&)> produce,
                              std::optional<std::uint64_t> length);
}  // namespace detail

/// Returns a 200 response whose body `produce` writes. `produce` is a coroutine that takes a `writer`, or a blocking
/// function that takes a `blocking_writer` and runs on the route's pool.
///
/// `produce` starts when the middleware has returned, and the request stays valid until it ends. It is cancelled if the
/// client disconnects. If it throws, or does not write exactly `length` bytes, the response is aborted.
template <class Producer>
response stream(std::string_view content_type, Producer produce, std::optional<std::uint64_t> length = {}) {
  if constexpr (std::is_invocable_r_v<task<>, Producer&, writer&>) {
    return detail::make_stream(content_type, std::move(produce), length);
  } else {
    static_assert(std::invocable<Producer&, blocking_writer&>,
                  "a producer is (lc::writer) -> lc::task<>, or (lc::blocking_writer) -> void");
    return detail::make_blocking_stream(content_type, std::move(produce), length);
  }
}

/// Returns a finite `stream` of server-sent events, such as a model's tokens, with headers that disable buffering.
template <class Producer>
response event_stream(Producer produce) {
  return stream("text/event-stream", std::move(produce))
      .set_header("Cache-Control", "no-cache")
      .set_header("X-Accel-Buffering", "no");
}

/// Returns the size of the body of `outgoing` before any filter, or `nullopt` for a stream of unknown length.
[[nodiscard]] std::optional<std::uint64_t> get_body_length(const response& outgoing) noexcept;

/// Returns the fraction of `MAX_BUFFERED_BYTES` that the server of `incoming` is using. It can exceed 1. Middleware can
/// omit an optional `body_filter` while it is high.
[[nodiscard]] double get_memory_pressure(const request& incoming) noexcept;

/// Returns a response that streams the file at `path`, or 404 if there is no such file. It derives `Content-Type` from
/// the extension, sets `ETag` and `Last-Modified`, and supports 304 and single ranges. Never build `path` from client
/// input: use the overload that takes a `directory`.
response file(const request& incoming, const std::filesystem::path& path);

/// Streams the file `name` within `directory`. `name` can come from the client. It gets 404 if it escapes `directory`,
/// or has a segment that begins with a dot, other than `.well-known`. Symbolic links in `directory` are followed.
response file(const request& incoming, const std::filesystem::path& directory, std::string_view name);

}  // namespace lastcall
