#pragma once

// Records which routes each thread is serving, for the crash line and the blocked-loop warning.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string>

namespace lastcall {

/// The routes of one thread. Only that thread writes it, so an update is as cheap as a plain store.
struct thread_routes {
  struct suspended_route {
    const std::string* name = nullptr;
    std::uint64_t handler_count = 0;
  };

  /// The name of the route whose handler the thread has called and is still running, or null. Any thread may read it.
  std::atomic<const std::string*> current{nullptr};
  /// The number of changes of `current`, which tells two calls of one handler apart. Any thread may read it.
  std::atomic<std::uint64_t> change_count{0};
  /// The routes that have an unfinished coroutine on the thread. Routes that do not fit are omitted.
  std::array<suspended_route, 16> suspended{};

  void set_current(const std::string* name) noexcept {
    change_count.store(change_count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    current.store(name, std::memory_order_release);
  }
};

inline constinit thread_local thread_routes this_thread_routes;

/// Marks the calling thread as running the route `name`, which must outlive this object. It must not span a `co_await`.
class route_scope {
 public:
  explicit route_scope(const std::string& name) noexcept
      : previous_{this_thread_routes.current.load(std::memory_order_relaxed)} {
    this_thread_routes.set_current(&name);
  }
  route_scope(const route_scope&) = delete;
  route_scope& operator=(const route_scope&) = delete;
  ~route_scope() { this_thread_routes.set_current(previous_); }

 private:
  const std::string* previous_;
};

/// Marks the route `name`, which must outlive this object, as having an unfinished coroutine on the calling thread.
class suspended_route_scope {
 public:
  explicit suspended_route_scope(const std::string& name) noexcept {
    auto& entries = this_thread_routes.suspended;
    auto* entry = std::ranges::find(entries, &name, &thread_routes::suspended_route::name);
    if (entry == entries.end()) entry = std::ranges::find(entries, 0U, &thread_routes::suspended_route::handler_count);
    if (entry == entries.end()) return;
    entry->name = name_ = &name;
    ++entry->handler_count;
  }
  suspended_route_scope(const suspended_route_scope&) = delete;
  suspended_route_scope& operator=(const suspended_route_scope&) = delete;
  // The entry is looked up again, because another thread destroys the coroutines of an event loop that has stopped.
  ~suspended_route_scope() {
    auto& entries = this_thread_routes.suspended;
    auto* entry = std::ranges::find(entries, name_, &thread_routes::suspended_route::name);
    if (entry != entries.end() && entry->handler_count > 0) --entry->handler_count;
  }

 private:
  const std::string* name_ = nullptr;
};

}  // namespace lastcall
