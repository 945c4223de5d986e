#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <string_view>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/core/time.hpp>

#include "io/cache_line.hpp"
#include "io/poller.hpp"
#include "io/reserve_allocator.hpp"

namespace lastcall {

/// One thread that runs connections and coroutines.
class alignas(cache_line_size) event_loop {
 public:
  /// A loop whose stall time reaches this value gets no new connections, and reports describe it as stuck.
  static constexpr std::chrono::milliseconds stall_threshold{500};

  /// `on_error` receives each exception that escapes from a posted function.
  event_loop(std::size_t index, thread_pool& blocking_pool, std::function<void(const std::exception_ptr&)> on_error);
  event_loop(const event_loop&) = delete;
  event_loop& operator=(const event_loop&) = delete;
  ~event_loop();

  void start();
  /// Stops the thread, and waits for it until `deadline`. Returns false if the thread is stuck; the caller must then
  /// leak the loop and every object that runs on it.
  bool stop(time_point deadline);

  /// Runs `action` on the loop later. Its allocation cannot fail. Thread-safe.
  template <class Action>
  void post(Action action) {
    boost::asio::post(io_context_, bind_reserve(std::move(action)));
  }
  /// Returns the time by which the loop's heartbeat is overdue. Thread-safe.
  [[nodiscard]] duration get_stall_time() const noexcept;

  /// Returns the loop of the calling thread, or null.
  [[nodiscard]] static event_loop* get_current() noexcept;
  /// Returns the loop of the calling thread. If there is none, it throws `std::logic_error` that names `operation`.
  static event_loop& require_current(std::string_view operation);
  [[nodiscard]] bool is_current() const noexcept { return get_current() == this; }
  /// Returns true if the calling thread may use the objects of this loop. It is meant for assertions.
  [[nodiscard]] bool is_current_or_stopped() const noexcept { return is_current() || io_context_.stopped(); }

  [[nodiscard]] std::size_t get_index() const noexcept { return index_; }
  [[nodiscard]] boost::asio::io_context& get_io_context() noexcept { return io_context_; }
  [[nodiscard]] poller& get_poller() noexcept { return poller_; }
  [[nodiscard]] thread_pool& get_blocking_pool() const noexcept { return blocking_pool_; }

 private:
  void run();
  void schedule_heartbeat();

  std::size_t index_;
  thread_pool& blocking_pool_;
  std::function<void(const std::exception_ptr&)> on_error_;
  boost::asio::io_context io_context_{1};
  poller poller_{io_context_};
  boost::asio::steady_timer heartbeat_timer_{io_context_};
  std::atomic<time_point> next_heartbeat_{never};
  std::promise<void> thread_exit_;
  std::thread thread_;
};

}  // namespace lastcall
