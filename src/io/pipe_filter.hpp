#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/core/work.hpp>
#include <lastcall/http/body_filter.hpp>

#include "io/byte_pipe.hpp"
#include "io/memory_budget.hpp"
#include "io/poller.hpp"

namespace lastcall {

/// Applies a `body_filter` to the bytes that a session takes from a response pipe. The producer is unaware of it.
///
/// Each step processes what the pipe holds by then, so an event is sent at once, and small writes that the client has
/// not kept up with share one step. A large step runs on a thread. Use it only on the session's event loop.
class pipe_filter : public std::enable_shared_from_this<pipe_filter> {
 public:
  struct environment {
    thread_pool& pool;  ///< Producers must not run on it, because they wait for the filter.
    poller::waker session_waker;
    std::shared_ptr<memory_budget> budget;
    /// Is called on the event loop if the filter throws. The pipe is then broken.
    std::function<void(const std::exception_ptr&)> on_error;
  };

  /// `work` is held for as long as `filter` exists, because a filter can use a resource.
  pipe_filter(std::unique_ptr<body_filter> filter, work_tracker::holder work, environment services);

  /// Implements `byte_pipe::take` for `source`. If it returns `open` and no bytes, the session is woken later.
  byte_pipe::status take(byte_pipe& source, std::string& chunk);
  /// Returns the number of input bytes whose output the session has not taken. Thread-safe.
  [[nodiscard]] std::size_t get_pending_size() const noexcept { return pending_size_.load(); }
  /// Returns true once the session has taken the last output.
  [[nodiscard]] bool has_finished() const;
  /// Frees the filter, at the latest when its current step ends. The session is not woken again.
  void close() noexcept;

 private:
  /// idle -> running -> ready -> idle or finished. Every state can become `closed`.
  enum class step_state : std::uint8_t { idle, running, ready, finished, closed };

  /// What a step uses. A running step shares it, so that `close` need not wait.
  struct step_data {
    work_tracker::holder work;
    std::shared_ptr<memory_budget> budget;
    std::unique_ptr<body_filter> filter;
    std::string input{};
    std::size_t input_offset = 0;
    bool has_input_ended = false;
    std::string output{};
    std::exception_ptr error{};
    memory_charge charge{*budget};

    void run_step() noexcept;
    void update_charge() noexcept;
    [[nodiscard]] std::size_t get_remaining_size() const noexcept { return input.size() - input_offset; }
  };

  [[nodiscard]] step_state get_state() const;
  void set_state(step_state next_state);
  /// Returns false if the pool cannot run the step.
  bool try_offload_step();
  byte_pipe::status deliver_output(byte_pipe& source, std::string& chunk);

  environment services_;
  std::shared_ptr<step_data> data_;
  std::atomic<std::size_t> pending_size_{0};
  mutable std::mutex mutex_;  ///< Protects `state_`.
  step_state state_ = step_state::idle;
};

}  // namespace lastcall
