#pragma once

#include <functional>
#include <utility>

#include <boost/asio/io_context.hpp>

#include <lastcall/io/task.hpp>

namespace lastcall {

/// Suspends one coroutine until it is notified on its own event loop. This is cheaper than waiting on a timer.
class wakeup {
 public:
  wakeup() = default;
  wakeup(const wakeup&) = delete;
  wakeup& operator=(const wakeup&) = delete;
  ~wakeup() = default;

  /// Throws if the coroutine is cancelled, or if another coroutine is waiting. This object must outlive the wait.
  [[nodiscard]] task<> wait();
  /// Resumes the waiting coroutine, if there is one, in a later iteration of the event loop.
  void notify();
  /// Resumes the waiting coroutine, if there is one, before this call returns.
  void notify_now();

 private:
  void post_resume(boost::system::error_code error);

  asio::io_context* io_context_ = nullptr;
  std::move_only_function<void(boost::system::error_code)> waiter_;
};

}  // namespace lastcall
