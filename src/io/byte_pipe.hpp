#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/memory_budget.hpp"
#include "io/poller.hpp"
#include "io/wakeup.hpp"

namespace lastcall {

class pipe_filter;
class splice_pipe;
class splice_sink;

/// The buffer for a streamed body between a session and a handler. The handler is either a coroutine on the session's
/// event loop or blocking code on another thread. The writer waits while the pipe is full, which applies backpressure.
class byte_pipe {
 public:
  enum class direction : std::uint8_t { to_handler, to_client };
  /// A pipe leaves `open` once, through `finish` or `fail`. Only `abort` changes `ended` to `broken`.
  enum class status : std::uint8_t { open, ended, broken };
  static constexpr std::size_t capacity = memory_budget::max_stream_capacity;

  /// The pipe wakes `session_waker` whenever the session has work. If `content_length` is set, exactly that many bytes
  /// must be written.
  byte_pipe(direction flow, poller::waker session_waker, std::shared_ptr<memory_budget> budget,
            std::optional<std::uint64_t> content_length = {}) noexcept
      : direction_{flow},
        session_waker_{session_waker},
        budget_{std::move(budget)},
        remaining_length_{content_length} {}

  /// Returns the size at which the writer must wait. It falls below `capacity` under memory pressure.
  [[nodiscard]] std::size_t get_capacity() const noexcept { return budget_->get_stream_capacity(); }

  /// Appends `chunk` without waiting. Returns false if the pipe is not open. Throws `std::length_error` if `chunk`
  /// exceeds the remaining content length.
  bool push(std::string chunk);
  /// Appends `last_chunk` and ends the pipe. Throws `std::length_error` if part of the content length is unwritten.
  void finish(std::string_view last_chunk = {});
  /// Discards the buffered bytes. The handler's next read throws `error`, and its next write throws `stream_closed`.
  /// Call it only on the event loop.
  void fail(std::exception_ptr error);
  /// Moves all buffered bytes into `chunk`, and returns the status that applies after them.
  status take(std::string& chunk);

  // Call these only on the event loop.
  /// Makes `take` return the output of `filter`. Call it before the pipe is used.
  void set_filter(std::shared_ptr<pipe_filter> filter) noexcept { filter_ = std::move(filter); }
  /// As `take`, but bypasses the filter.
  status take_unfiltered(std::string& chunk);
  /// Returns true if the pipe has a filter whose last output has not been taken, and is not broken.
  [[nodiscard]] bool has_unfinished_filter() const;
  /// Frees the filter, if there is one. Nothing more can be taken from an unfinished filter.
  void close_filter() noexcept;
  /// As `fail`, but also breaks a pipe that has ended.
  void abort(std::exception_ptr error);
  [[nodiscard]] bool has_filter() const noexcept { return filter_ != nullptr; }
  [[nodiscard]] poller::waker get_session_waker() const noexcept { return session_waker_; }

  // With these, a proxy passes bytes through the kernel instead of the buffer. Call them only on the event loop.
  /// Lets the session pass a large upload to `sink`.
  void set_sink(std::shared_ptr<splice_sink> sink) noexcept { sink_ = std::move(sink); }
  /// Returns null if there is no sink.
  [[nodiscard]] splice_sink* get_sink() const noexcept { return sink_.get(); }
  /// Offers the content of `source` to the session, as the bytes that follow the buffered ones. The writer must call
  /// `withdraw_offer` before it suspends.
  void offer_spliced_bytes(splice_pipe& source) noexcept { offered_pipe_ = &source; }
  /// Returns true if the session has not accepted the offer, so that the writer must copy the bytes.
  bool withdraw_offer() noexcept { return std::exchange(offered_pipe_, nullptr) != nullptr; }
  [[nodiscard]] bool has_offer() const noexcept { return offered_pipe_ != nullptr; }
  /// Counts the offered bytes as written. Call it directly after a `take` that has returned `open`.
  [[nodiscard]] splice_pipe& accept_offer();
  /// Waits until the session has called `take` or the pipe is broken.
  [[nodiscard]] task<> wait_for_take() { return coroutine_wakeup_.wait(); }

  /// Returns the number of bytes that have been written, and whose output has not been taken.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] status get_status() const;

  /// Records that the handler has begun to use the pipe. The session may then send the response head, or request the
  /// upload with 100 Continue.
  void mark_started();
  [[nodiscard]] bool has_started() const;

  // The handler calls these. A read returns nullopt at the end. The blocking forms throw on an event loop.
  task<> write(std::string chunk);
  void write_blocking(std::string chunk);
  task<std::optional<std::string>> read();
  std::optional<std::string> read_blocking();

 private:
  // The caller of these must hold `mutex_`.
  [[nodiscard]] bool must_handler_wait() const noexcept;
  void wake_handler();
  void wake_reader();
  void mark_broken(std::exception_ptr error);

  task<> wait_until_ready();
  void block_until_ready();
  void push_or_throw(std::string chunk);
  void throw_if_broken() const;
  std::optional<std::string> take_or_throw();

  const direction direction_;
  const poller::waker session_waker_;
  const std::shared_ptr<memory_budget> budget_;
  std::shared_ptr<pipe_filter> filter_;
  std::shared_ptr<splice_sink> sink_;
  splice_pipe* offered_pipe_ = nullptr;
  mutable std::mutex mutex_;
  std::condition_variable thread_wakeup_;
  wakeup coroutine_wakeup_;
  std::string bytes_;
  memory_charge charge_{*budget_};
  /// Under memory pressure, the last chunk that the session took occupies the pipe until its next `take`.
  std::size_t bytes_in_transit_ = 0;
  std::optional<std::uint64_t> remaining_length_;
  std::exception_ptr error_;
  status status_ = status::open;
  bool has_started_ = false;
};

}  // namespace lastcall
