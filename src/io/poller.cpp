#include "io/poller.hpp"

#include <sys/epoll.h>

#include <array>
#include <bit>
#include <cassert>
#include <span>

#include <boost/asio/post.hpp>

#include "io/reserve_allocator.hpp"
#include "os/descriptor.hpp"

namespace lastcall {

poller::poller(boost::asio::io_context& io)
    : epoll_set_{io, os::check_syscall(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")} {
  wait_for_events();
}

void poller::wait_for_events() {
  epoll_set_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                        bind_reserve([this](const boost::system::error_code& error) {
                          if (error) return;
                          dispatch_batches();
                          wait_for_events();
                        }));
}

// Returning to Asio costs two more system calls, so small batches are dispatched consecutively.
void poller::dispatch_batches() {
  constexpr int target_event_count = 32;
  std::array<epoll_event, 256> events;  // NOLINT(*-member-init): the kernel fills it.
  for (int dispatched_count = 0; dispatched_count < target_event_count;) {
    const int count = ::epoll_wait(epoll_set_.native_handle(), events.data(), events.size(), 0);
    if (count <= 0) return;
    read_clock();
    can_defer_ = true;
    for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(count))) {
      dispatch_events(std::bit_cast<registration>(std::uint64_t{event.data.u64}), event.events);
      dispatch_deferred_if_due();
    }
    can_defer_ = false;
    dispatch_deferred();
    dispatched_count += count;
  }
}

bool poller::try_defer_to_batch_end(registration target) noexcept {
  if (!can_defer_ || deferred_count_ == max_deferred_count) return false;
  if (deferred_count_ == 0) deferral_deadline_ = now_ + max_deferral_time;
  deferred_[deferred_count_++] = target;
  return true;
}

void poller::dispatch_deferred_if_due() {
  if (deferred_count_ == 0 || (deferred_count_ < max_deferred_count && now_ < deferral_deadline_)) return;
  assert(can_defer_);
  can_defer_ = false;
  dispatch_deferred();
  can_defer_ = true;
}

void poller::dispatch_deferred() {
  for (const registration target : std::span{deferred_}.first(std::exchange(deferred_count_, 0))) {
    dispatch_events(target, 0);
  }
}

void poller::dispatch_events(registration target, std::uint32_t events) {
  if (slots_[target.slot_index].generation != target.generation) return;
  try {
    slots_[target.slot_index].target->on_events(events);
  } catch (...) {
    // The other events of the batch are edge-triggered, and would be lost if the exception propagated from here.
    boost::asio::post(epoll_set_.get_executor(),
                      bind_reserve([error = std::current_exception()] { std::rethrow_exception(error); }));
  }
}

poller::registration poller::register_watcher(watcher& new_watcher) {
  if (first_free_index_ == slots_.size()) slots_.push_back({.next_free_or_pending = first_free_index_ + 1});
  const std::uint32_t index = first_free_index_;
  first_free_index_ = std::exchange(slots_[index].next_free_or_pending, 0);
  slots_[index].target = &new_watcher;
  return {.slot_index = index, .generation = slots_[index].generation};
}

void poller::unregister_watcher(registration target) noexcept {
  assert(slots_[target.slot_index].generation == target.generation);
  slots_[target.slot_index] = {.generation = target.generation + 1, .next_free_or_pending = first_free_index_};
  first_free_index_ = target.slot_index;
}

bool poller::update_epoll(int operation, int socket, std::uint32_t events, registration target) noexcept {
  epoll_event event{.events = events, .data = {.u64 = std::bit_cast<std::uint64_t>(target)}};
  return ::epoll_ctl(epoll_set_.native_handle(), operation, socket, &event) == 0;
}

[[gnu::noinline]] void poller::post_wakeup(registration target) {
  boost::asio::post(epoll_set_.get_executor(), bind_reserve([this, target] { dispatch_events(target, 0); }));
}

[[gnu::noinline]] void poller::post_wakeup_once(registration target) {
  std::uint32_t& pending_count = slots_[target.slot_index].next_free_or_pending;
  if (pending_count == 1) return;
  pending_count = 1;
  boost::asio::post(epoll_set_.get_executor(), bind_reserve([this, target] {
                      slot& target_slot = slots_[target.slot_index];
                      if (target_slot.generation == target.generation) target_slot.next_free_or_pending = 0;
                      dispatch_events(target, 0);
                    }));
}

}  // namespace lastcall
