// The part of `acceptor` that closes the listener without resetting a connection.

#include <sys/socket.h>

#include <algorithm>
#include <cassert>
#include <chrono>
#include <limits>
#include <new>
#include <utility>

#include "os/net/tcp_handshakes.hpp"
#include "server/acceptor.hpp"

namespace lastcall {
namespace {

using namespace std::chrono_literals;

/// This allows a round trip of 1 s, with a margin for jitter.
constexpr duration max_handshake_time = 1100ms;
/// A handshake on this host takes microseconds, unless the client is preempted during it.
constexpr duration local_handshake_time = 20ms;

}  // namespace

void acceptor::enter_phase(phase next) {
  if (next == phase::last_call) {
    const std::scoped_lock lock{listener_mutex_};
    if (server_.lifecycle.get_succession() == succession::none) listener_->take_ownership();
    if (listener_->is_shared()) return loop_.post([this] { close_listener(); });
    // The calling thread sets the fence, so that new connections are refused even if the event loop is stuck.
    const bool is_fenced = listener_->fence();
    loop_.post([this, is_fenced] { begin_queue_drain(is_fenced); });
  } else if (next == phase::cut) {
    loop_.post([this] {
      if (listener_) drain_queue();
    });
  }
}

void acceptor::begin_queue_drain(bool is_fenced) {
  if (!is_fenced) {
    remaining_accept_count_ = listener_->get_queue_length().value_or(SOMAXCONN) + batch_size;
    return schedule_step(0ms, &acceptor::drain_queue);
  }
  remaining_accept_count_ = std::numeric_limits<std::size_t>::max();
  const time_point now = clock::now();
  handshake_deadline_ = now + std::min(max_handshake_time, (server_.lifecycle.get_stop_plan().cut_at - now) / 2);
  schedule_step(local_handshake_time, &acceptor::wait_for_handshakes);
}

// The round-trip times of earlier clients do not bound this wait, because all may have been probes from this host.
void acceptor::wait_for_handshakes() {
  const bool must_wait = !address_.is_local() && clock::now() < handshake_deadline_ &&
                         os::has_pending_handshakes(address_.port()).value_or(true);
  if (must_wait) return schedule_step(local_handshake_time, &acceptor::wait_for_handshakes);
  // A handshake is briefly in neither the kernel's table nor the accept queue, so one more delay follows.
  schedule_step(1ms, &acceptor::drain_queue);
}

void acceptor::drain_queue() {
  const batch_result result = accept_batch(batch_size);
  const bool has_more = result == batch_result::more_queued;
  if (has_more) remaining_accept_count_ -= std::min(remaining_accept_count_, batch_size);
  const bool is_blocked_at_cut = result == batch_result::at_capacity && server_.get_phase() >= phase::cut;
  if (result == batch_result::queue_empty || remaining_accept_count_ == 0 || is_blocked_at_cut) return close_listener();
  schedule_step(has_more ? 0ms : retry_delay, &acceptor::drain_queue);
}

void acceptor::close_listener() {
  assert(loop_.is_current() && listener_);
  const std::size_t unaccepted_count = listener_->is_shared() ? 0 : listener_->reset_queued_connections();
  // The shards release their work only after `on_listener_closed`, so the stop report always includes this loss.
  try {
    if (unaccepted_count > 0) {
      server_.lifecycle.get_work_tracker()->record_cut(
          {.name = "connection never accepted", .count = unaccepted_count});
    }
  } catch (const std::bad_alloc&) {
    server_.lifecycle.get_work_tracker()->record_allocation_failure();
  }
  set_watching(false);
  loop_.get_poller().unregister_watcher(registration_);
  {
    const std::scoped_lock lock{listener_mutex_};
    listener_.reset();
  }
  for (shard& loop_shard : shards_) {
    if (&loop_shard.get_server() == &server_) loop_shard.on_listener_closed();
  }
  if (on_closed_) std::exchange(on_closed_, nullptr)();
}

void acceptor::schedule_step(duration delay, void (acceptor::*action)()) {
  close_timer_.set(loop_.get_io_context(), clock::now() + delay, [this, action] {
    if (listener_) (this->*action)();
  });
}

void acceptor::on_listener_closed(std::function<void()> callback) {
  loop_.post([this, on_closed = std::move(callback)] mutable {
    if (!listener_) return on_closed();
    on_closed_ = std::move(on_closed);
  });
}

void acceptor::release_listener() {
  loop_.post([this, work = server_.lifecycle.get_work_tracker()->hold("admin connection",
                                                                      work_tracker::kind::supporting)] mutable {
    if (listener_) close_listener();
    wait_for_clients(std::move(work), clock::now() + server_.get_min_idle_grace());
  });
}

void acceptor::wait_for_clients(work_tracker::holder work, time_point deadline) {
  if (shards_.count_connections() == 0 || clock::now() >= deadline || work.token().stop_requested()) return;
  close_timer_.set(loop_.get_io_context(), clock::now() + retry_delay,
                   [this, pending_work = std::move(work), deadline] mutable {
                     wait_for_clients(std::move(pending_work), deadline);
                   });
}

}  // namespace lastcall
