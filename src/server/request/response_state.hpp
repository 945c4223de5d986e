#pragma once

#include <cassert>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <lastcall/http/response.hpp>

#include "io/byte_pipe.hpp"

namespace lastcall {

class session_host;
class session;

/// Creates the session that takes over a connection after a 101 response.
using session_factory = std::function<std::unique_ptr<session>(session_host&)>;

/// The callbacks that a running producer can register. Each can be null.
struct producer_hooks {
  std::function<void()> on_graceful_close;
  std::function<void()> on_disconnect;
  session_factory make_successor;
};

/// Fails `pipe` with `stream_closed`, unless it has already ended or failed.
void fail_if_open(byte_pipe& pipe);

/// The response to one request. The server can replace it until the session commits it by sending its head. A streamed
/// response also has a pipe, which carries the body from the producer to the session.
class response_state {
 public:
  response_state() noexcept : response_{std::nullopt} {}

  [[nodiscard]] bool has_response() const noexcept { return response_.has_value(); }
  [[nodiscard]] response& get_response() noexcept { return *response_; }
  [[nodiscard]] const response& get_response() const noexcept { return *response_; }
  void set_response(response&& value) noexcept { response_ = std::move(value); }
  /// Stores the result of `make_response()` without moving it.
  template <class Factory>
  void emplace_response(Factory make_response) {
    struct deferred_call {
      Factory& factory;
      operator response() const { return factory(); }
    };
    assert(!has_response());
    response_.emplace(deferred_call{make_response});
  }

  /// Returns null until the head can be sent. The head of a streamed response waits for the producer to begin.
  [[nodiscard]] response* get_ready_response() noexcept {
    return response_ && (!pipe_ || pipe_->has_started()) ? &*response_ : nullptr;
  }
  void commit() noexcept {
    assert(has_response() && !is_committed_);
    is_committed_ = true;
  }
  [[nodiscard]] bool is_committed() const noexcept { return is_committed_; }

  /// Makes the response a streamed response whose body passes through `pipe`.
  void begin_stream(std::shared_ptr<byte_pipe> pipe, std::unique_ptr<producer_hooks> hooks) noexcept {
    assert(has_response() && !pipe_);
    pipe_ = std::move(pipe);
    hooks_ = std::move(hooks);
  }
  /// Returns null unless the response is streamed.
  [[nodiscard]] byte_pipe* get_pipe() const noexcept { return pipe_.get(); }
  /// Returns null unless a producer has started.
  [[nodiscard]] producer_hooks* get_hooks() const noexcept { return hooks_.get(); }
  /// Fails an unfinished stream. If its head is uncommitted, the response is removed, so that an error can replace it.
  void fail_stream();

  /// Destroys the response and the hooks, and with them the objects that the producer has captured.
  void release_producer() noexcept {
    if (pipe_) pipe_->close_filter();
    hooks_.reset();
    response_.reset();
  }

 private:
  std::optional<response> response_;
  std::shared_ptr<byte_pipe> pipe_;
  std::unique_ptr<producer_hooks> hooks_;
  bool is_committed_ = false;
};

}  // namespace lastcall
