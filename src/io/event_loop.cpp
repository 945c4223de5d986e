#include "io/event_loop.hpp"

#include <format>
#include <stdexcept>

#include <lastcall/os/crash.hpp>

namespace lastcall {
namespace {

thread_local event_loop* current_loop = nullptr;

}  // namespace

event_loop::event_loop(std::size_t index, thread_pool& blocking_pool,
                       std::function<void(const std::exception_ptr&)> on_error)
    : index_{index}, blocking_pool_{blocking_pool}, on_error_{std::move(on_error)} {}

event_loop::~event_loop() {
  io_context_.stop();
  if (thread_.joinable()) thread_.join();
}

void event_loop::start() {
  schedule_heartbeat();
  thread_ = std::thread{&event_loop::run, this};
}

void event_loop::run() {
  current_loop = this;
  os::prepare_thread_for_crash();
  while (!io_context_.stopped()) {
    try {
      io_context_.run();
    } catch (...) {
      on_error_(std::current_exception());
    }
  }
  thread_exit_.set_value();
}

bool event_loop::stop(time_point deadline) {
  if (!thread_.joinable()) return true;
  io_context_.stop();
  const bool has_exited = thread_exit_.get_future().wait_until(deadline) == std::future_status::ready;
  if (has_exited) {
    thread_.join();
  } else {
    thread_.detach();
  }
  return has_exited;
}

void event_loop::schedule_heartbeat() {
  const time_point expiry = clock::now() + stall_threshold / 2;
  next_heartbeat_.store(expiry, std::memory_order_relaxed);
  heartbeat_timer_.expires_at(expiry);
  start_timer_wait(heartbeat_timer_, [this] { schedule_heartbeat(); });
  os::restore_memory_reserve();
}

duration event_loop::get_stall_time() const noexcept {
  return std::max(clock::now() - next_heartbeat_.load(std::memory_order_relaxed), duration::zero());
}

event_loop* event_loop::get_current() noexcept {
  return current_loop;
}

event_loop& event_loop::require_current(std::string_view operation) {
  if (current_loop != nullptr) return *current_loop;
  throw std::logic_error{
      std::format("{} must be called on an event loop, in a plain handler or a coroutine", operation)};
}

}  // namespace lastcall
