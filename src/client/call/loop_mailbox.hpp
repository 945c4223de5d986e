#pragma once

#include <mutex>
#include <utility>

#include "io/event_loop.hpp"

namespace lastcall::http_client {

/// Posts to an event loop from threads that may outlive it. Thread-safe.
class loop_mailbox {
 public:
  explicit loop_mailbox(event_loop& loop) noexcept : loop_{&loop} {}

  /// Runs `action` on the loop later. After `close`, it destroys `action` and returns false.
  template <class Action>
  bool try_post(Action action) {
    const std::scoped_lock lock{mutex_};
    if (loop_ != nullptr) loop_->post(std::move(action));
    return loop_ != nullptr;
  }

  /// Call it before the loop is destroyed.
  void close() {
    const std::scoped_lock lock{mutex_};
    loop_ = nullptr;
  }

 private:
  std::mutex mutex_;
  event_loop* loop_;
};

}  // namespace lastcall::http_client
