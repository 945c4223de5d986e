#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// The clock and the serial executor of a lifecycle. Actions run one at a time, ordered by due time and then by
/// submission. Any thread may submit one.
class scheduler {
 public:
  using action = std::move_only_function<void()>;

  scheduler() = default;
  scheduler(const scheduler&) = delete;
  scheduler& operator=(const scheduler&) = delete;
  virtual ~scheduler() = default;

  /// Returns the current time on this scheduler's clock.
  [[nodiscard]] virtual time_point now() const = 0;

  /// Runs `callback` at or after `due_time`, or discards it if `due_time` is `never`. It cannot be cancelled.
  void call_at(time_point due_time, action callback);
  /// Runs `callback` as soon as possible, ahead of timed actions, and never inside this call.
  void post(action callback) { call_at(time_point::min(), std::move(callback)); }

  /// Discards all pending and future actions. No action is running when this returns, so do not call it from one.
  virtual void halt();

  /// Returns true if the calling thread is running one of this scheduler's actions.
  [[nodiscard]] bool owns_this_thread() const noexcept;

 protected:
  /// Runs the earliest action if it is due by `limit`, releasing `lock` meanwhile. Returns false if none is due.
  bool run_one(std::unique_lock<std::mutex>& lock, time_point limit);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<time_point, action> actions_;
  bool halted_ = false;
};

/// A scheduler that runs actions on its own thread, by the steady clock.
class thread_scheduler final : public scheduler {
 public:
  thread_scheduler();
  ~thread_scheduler() override;

  [[nodiscard]] time_point now() const override { return clock::now(); }
  void halt() override;

 private:
  std::thread thread_;
};

/// A scheduler for tests, whose clock starts at zero and changes only in `advance`.
class manual_scheduler final : public scheduler {
 public:
  [[nodiscard]] time_point now() const override;
  /// Advances the clock by `interval`, and runs each action that becomes due on the calling thread.
  void advance(duration interval = {});

 private:
  time_point now_{};
};

}  // namespace lastcall
