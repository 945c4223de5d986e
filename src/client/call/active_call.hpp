#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "client/call/loop_client.hpp"
#include "client/call/outgoing_request.hpp"
#include "client/call/wait_queue.hpp"
#include "client/connection.hpp"
#include "io/wakeup.hpp"

namespace lastcall::http_client {

/// The state of a call that its `loop_client` can act on: its deadline, its connection and its outcome. A coroutine of
/// the call must call `throw_if_interrupted` after each suspension. Use it only on its event loop.
class active_call : public unlinking_hook {
 public:
  /// The only transitions are from `running` to each of the other states.
  enum class call_state : std::uint8_t {
    running,
    finished,   ///< The response is complete.
    failed,     ///< `fail` has thrown.
    timed_out,  ///< The deadline has passed.
    aborted,    ///< The client has been closed.
  };

  struct timeout_stopper {
    void operator()(active_call* owner) const noexcept { owner->stop_timeout(); }
  };
  using timeout_guard = std::unique_ptr<active_call, timeout_stopper>;

  /// `settings` must outlive this object.
  active_call(std::shared_ptr<loop_client> owner, const call_settings& settings);
  active_call(const active_call&) = delete;
  active_call& operator=(const active_call&) = delete;
  /// Records the call as cut if it is still running and a stop has cut its owner.
  ~active_call();

  [[nodiscard]] loop_client& get_client() const noexcept { return *client_; }

  /// Applies the call's timeout, from now until the result is destroyed.
  [[nodiscard]] timeout_guard start_timeout();
  /// Returns `never` while no timeout applies.
  [[nodiscard]] time_point get_deadline() const noexcept { return deadline_; }
  /// Returns true while an operation of the call is in progress.
  [[nodiscard]] bool is_awaited() const noexcept { return is_awaited_; }

  /// Ends a running call with `reason`, closes its connection and wakes its coroutine.
  void interrupt(call_state reason);
  /// Throws `timeout_error` or `upstream_error` unless the call is running or has finished.
  void throw_if_interrupted() const {
    if (state_ > call_state::finished) throw_interruption();
  }
  /// Returns a token on which `interrupt` requests a stop.
  [[nodiscard]] std::stop_token get_interrupt_token();
  /// Returns what the coroutine waits on when it does not wait on the connection. `interrupt` notifies it.
  [[nodiscard]] wakeup& get_wakeup() noexcept { return wakeup_; }
  /// Sets the text that completes "timed out while". It must be in static storage.
  void set_activity(std::string_view activity) noexcept { activity_ = activity; }

  [[nodiscard]] bool is_finished() const noexcept { return state_ == call_state::finished; }
  /// Ends the call successfully, and releases its connection.
  void finish();
  /// Ends the call, and throws an `upstream_error` that names it and `cause`.
  [[noreturn]] void fail(std::string_view cause);
  /// Sets what `upstream_error::may_have_run` returns.
  void set_may_have_run(bool may_have_run) noexcept { may_have_run_ = may_have_run; }
  /// Adds the call to the stop report, once, if it is running.
  void record_cut();

  [[nodiscard]] bool has_connection() const noexcept { return connection_ != nullptr; }
  /// The call must have a connection.
  [[nodiscard]] connection& get_connection() const noexcept { return *connection_; }
  /// Takes `acquired`, which belongs to the pool of `source`. The call must have no connection.
  void set_connection(std::shared_ptr<origin_state> source, std::shared_ptr<connection> acquired) noexcept;
  /// Returns the connection, if there is one, to its pool, which closes it unless it can be reused.
  void release_connection();

 private:
  [[noreturn]] void throw_interruption() const;
  void stop_timeout() noexcept {
    deadline_ = never;
    is_awaited_ = false;
  }

  std::shared_ptr<loop_client> client_;
  const call_settings& settings_;
  std::shared_ptr<origin_state> origin_;
  std::shared_ptr<connection> connection_;
  wakeup wakeup_;
  std::stop_source interrupt_source_{std::nostopstate};
  std::string_view activity_ = "connecting";
  time_point started_at_ = never;
  time_point deadline_ = never;
  call_state state_ = call_state::running;
  bool is_awaited_ = false;
  bool may_have_run_ = false;
  bool is_recorded_as_cut_ = false;
};

/// Returns the message of the error for the call `name`.
[[nodiscard]] std::string format_call_error(std::string_view name, std::string_view cause);

}  // namespace lastcall::http_client
