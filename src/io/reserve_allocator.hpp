#pragma once

// An event loop that fails to allocate a timer or a wakeup would lose it, and stall connections that are unrelated to
// the failure. These operations therefore allocate through `os::allocate_with_reserve`, which does not fail.

#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "os/limits/allocator.hpp"

namespace lastcall {

template <class T>
struct reserve_allocator {
  using value_type = T;

  reserve_allocator() = default;
  template <class Other>
  explicit reserve_allocator(const reserve_allocator<Other>& /*other*/) noexcept {}

  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(std::size_t count) noexcept { return static_cast<T*>(os::allocate_with_reserve(count * sizeof(T))); }
  void deallocate(T* block, std::size_t /*count*/) noexcept { std::free(static_cast<void*>(block)); }
  friend bool operator==(const reserve_allocator&, const reserve_allocator&) = default;
};

/// Binds `handler` to the reserve allocator, for an Asio operation that must not fail to start.
template <class Handler>
auto bind_reserve(Handler handler) {
  return boost::asio::bind_allocator(reserve_allocator<std::byte>{}, std::move(handler));
}

/// Calls `action` when `timer` expires, unless the wait is cancelled first.
template <class Action>
void start_timer_wait(boost::asio::steady_timer& timer, const Action& action) {
  while (true) {
    try {
      return timer.async_wait(bind_reserve([action](const boost::system::error_code& error) {
        if (!error) action();
      }));
    } catch (const std::bad_alloc&) {
      os::release_memory_reserve();  // Asio's heap of timers does not use the handler's allocator.
    }
  }
}

}  // namespace lastcall
