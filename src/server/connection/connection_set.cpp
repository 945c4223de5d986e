#include "server/connection/connection_set.hpp"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "server/connection/connection.hpp"
#include "server/limits/allocation_failure.hpp"

namespace lastcall {
namespace {

using namespace std::chrono_literals;

constexpr duration memory_poll_interval = 100ms;
constexpr duration delivery_poll_interval = 100ms;
constexpr duration delivery_poll_interval_in_drain = 2ms;
/// The polling interval grows by this much for each polled socket, so that polling never occupies the whole loop.
constexpr duration delivery_poll_delay_per_socket = 5us;
/// The time for which a client may stall while other clients wait for a descriptor.
constexpr duration stall_timeout_at_capacity = 2s;

}  // namespace

connection_set::connection_set(const server_context& server, event_loop& loop, callbacks handlers)
    : loop_resources{server, loop, handlers.on_work_ended},
      callbacks_{std::move(handlers)},
      timeouts_{loop.get_io_context(), [this](timeout_entry& entry) { on_timeout(entry); }},
      idle_grace_{server.get_min_idle_grace()} {
  timeouts_.set_timeout(wait_state::idle, server.limits.keep_alive);
  timeouts_.set_timeout(wait_state::head, server.limits.header_timeout);
  timeouts_.set_timeout(wait_state::body, server.limits.body_timeout);
  timeouts_.set_timeout(wait_state::writable, server.limits.write_timeout);
  timeouts_.set_timeout(wait_state::handshake, server.limits.handshake_timeout);
  timeouts_.set_timeout(wait_state::memory, memory_poll_interval);
  timeouts_.set_timeout(wait_state::streams, server.get_stream_check_interval());
  timeouts_.set_timeout(wait_state::close_reply, session::close_timeout);
}

connection_set::~connection_set() {
  for (timeout_entry* entry : timeouts_.list_all_entries()) delete static_cast<connection*>(entry);
}

void connection_set::adopt_socket(os::accepted_socket accepted, connection_history history) {
  connection_count_.fetch_add(1, std::memory_order_relaxed);
  if (get_loop().is_current()) return start_connection(std::move(accepted), std::move(history));
  get_loop().post([this, socket = std::move(accepted), state = std::move(history)] mutable {
    start_connection(std::move(socket), std::move(state));
  });
}

void connection_set::begin_handoff(transferred_connection leaving) {
  // The count follows the call, which can throw. `finish_handoff` cannot decrement it first, because it uses this loop.
  get_server().hand_off(*this, std::move(leaving));
  connection_count_.fetch_add(1, std::memory_order_relaxed);
}

void connection_set::finish_handoff() {
  get_loop().post([this] {
    connection_count_.fetch_sub(1, std::memory_order_relaxed);
    callbacks_.on_work_ended();
  });
}

void connection_set::start_connection(os::accepted_socket accepted, connection_history history) {
  const processing_scope scope{*this};
  const time_point idle_since = history.idle_since;
  connection* started = nullptr;
  try {
    started = new connection{*this, std::move(accepted), std::move(history)};  // The set owns it through `timeouts_`.
  } catch (const std::bad_alloc&) {
    record_allocation_failure(get_server());
    connection_count_.fetch_sub(1, std::memory_order_relaxed);
    return callbacks_.on_work_ended();
  }
  started->start(idle_since);
  if (announced_phase_ >= phase::cut) started->run_guarded([started] { started->enter_cut(); });
}

void connection_set::on_timeout(timeout_entry& entry) {
  const processing_scope scope{*this};
  read_clock();
  auto& target = static_cast<connection&>(entry);
  target.run_guarded([&target] { target.on_timeout(); });
}

void connection_set::shed_connections(std::size_t count) {
  get_loop().post([this, count] mutable {
    using enum wait_state;
    const processing_scope scope{*this};
    const time_point current_time = read_clock();
    count -= shed_oldest(idle, get_server().get_min_idle_grace(), current_time, count, &connection::on_timeout);
    count -= shed_lingering(count);
    for (const wait_state stalled_state : {handshake, head, body, writable, streams}) {
      count -=
          shed_oldest(stalled_state, stall_timeout_at_capacity, current_time, count, &connection::evict_if_stalled);
    }
  });
}

std::size_t connection_set::shed_oldest(wait_state state, duration min_wait_time, time_point current_time,
                                        std::size_t count, void (connection::*action)()) {
  std::size_t shed_count = 0;
  for (; shed_count < count; ++shed_count) {
    auto* const oldest = static_cast<connection*>(timeouts_.get_oldest(state));
    if (oldest == nullptr || oldest->get_wait_start() > current_time - min_wait_time) break;
    oldest->run_guarded([&] { (oldest->*action)(); });
  }
  return shed_count;
}

std::size_t connection_set::shed_lingering(std::size_t count) {
  std::size_t shed_count = 0;
  for (timeout_entry* entry : timeouts_.list_entries(wait_state::delivery)) {
    auto* const candidate = static_cast<connection*>(entry);
    if (shed_count == count) break;
    if (!candidate->is_lingering()) continue;
    candidate->close(close_reason::delivered);
    ++shed_count;
  }
  return shed_count;
}

void connection_set::announce_phase(phase next) {
  assert(is_in_scope() && next > announced_phase_);
  announced_phase_ = next;
  if (next != phase::last_call) return;
  // A handshake that waits for a distant client is checked again at this interval.
  timeouts_.set_timeout(wait_state::handshake,
                        std::max<duration>(std::min(idle_grace_, get_server().limits.handshake_timeout), 10ms));
  timeouts_.set_timeout(wait_state::delivery, delivery_poll_interval_in_drain);
}

void connection_set::set_idle_grace(duration idle_grace) {
  idle_grace_ = idle_grace;
  timeouts_.set_timeout(wait_state::idle,
                        std::max<duration>(std::min(idle_grace, get_server().limits.keep_alive), 1ms));
}

void connection_set::restore_keep_alive() {
  idle_grace_ = get_server().get_min_idle_grace();
  timeouts_.set_timeout(wait_state::idle, get_server().limits.keep_alive);
}

void connection_set::for_each_connection(void (connection::*action)()) {
  assert(is_in_scope());
  for (timeout_entry* entry : timeouts_.list_all_entries()) {
    auto* const target = static_cast<connection*>(entry);
    target->run_guarded([&] { (target->*action)(); });
  }
}

void connection_set::schedule_delivery_check(connection& target) {
  const bool is_urgent = announced_phase_ >= phase::last_call || get_server().is_handing_off();
  const duration base_interval = is_urgent ? delivery_poll_interval_in_drain : delivery_poll_interval;
  const auto socket_count = static_cast<duration::rep>(timeouts_.size(wait_state::delivery));
  timeouts_.set_timeout(wait_state::delivery, base_interval + socket_count * delivery_poll_delay_per_socket);
  timeouts_.enqueue(target, wait_state::delivery, now());
}

void connection_set::report_lost_responses(const work_item& responses, std::uint64_t finished_during_stop_count) {
  if (responses.count == 0) return;
  get_server().lifecycle.get_work_tracker()->record_cut(responses);
  undelivered_count_.add(static_cast<std::int64_t>(responses.count));
  undelivered_from_stop_count_.add(static_cast<std::int64_t>(std::min(responses.count, finished_during_stop_count)));
}

[[gnu::noinline]] void connection_set::delete_closed_connections() noexcept {
  while (timeout_entry* entry = timeouts_.get_oldest(wait_state::deletion)) {
    timeouts_.remove(*entry);
    delete static_cast<connection*>(entry);
    connection_count_.fetch_sub(1, std::memory_order_relaxed);
  }
  callbacks_.on_work_ended();
}

void connection_set::add_to_summary(work_summary& summary) const {
  using enum wait_state;
  summary.undelivered += undelivered_count_.get();
  summary.undelivered_from_stop += undelivered_from_stop_count_.get();
  const auto add_item = [&summary](const char* name, std::uint64_t count, duration age = {}) {
    if (count > 0) summary.running.push_back({.name = name, .count = count, .age = age});
  };
  const duration stall_time = get_loop().get_stall_time();
  if (stall_time >= event_loop::stall_threshold)
    return add_item("connection on a stuck event loop", size(), stall_time);

  add_item("request still arriving", timeouts_.size(head) + timeouts_.size(body));
  add_item("response not yet delivered", timeouts_.size(writable) + timeouts_.size(delivery));
  add_item("graceful close not yet acknowledged", timeouts_.size(close_reply));
  if (get_server().get_phase() < phase::last_call) return;  // The remaining states count as work only in a drain.
  add_item("busy HTTP/2 connection", timeouts_.size(streams));
  add_item("idle connection", timeouts_.size(idle) + timeouts_.size(handshake));
  add_item("TLS handshake that waits for memory", timeouts_.size(memory));
}

}  // namespace lastcall
