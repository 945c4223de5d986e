#include "server/drain_controller.hpp"

#include <algorithm>
#include <chrono>

#include "server/connection/connection.hpp"
#include "server/request/dispatcher.hpp"

namespace lastcall {

drain_controller::drain_controller(const server_context& server, event_loop& loop, connection_set& connections)
    : server_{server}, loop_{loop}, connections_{connections} {
  if (server.drains)
    work_.emplace(server.lifecycle.get_work_tracker()->hold("event loop", work_tracker::kind::aggregate));
}

void drain_controller::enter_phase(phase next) {
  if (next == phase::last_call) loop_.post([this] { enter_last_call(); });
  if (next == phase::cut) loop_.post([this] { enter_cut(); });
}

void drain_controller::apply_handoff_state() {
  loop_.post([this] {
    const connection_set::processing_scope scope{connections_};
    const bool is_draining = connections_.get_announced_phase() >= phase::last_call;
    if (!is_draining && server_.is_standby()) {
      start_idle_grace();
    } else if (!is_draining) {
      idle_grace_timer_.clear();
      connections_.restore_keep_alive();
    }
    connections_.for_each_connection(&connection::apply_handoff_state);
  });
}

void drain_controller::close_streams() {
  loop_.post([this] {
    const connection_set::processing_scope scope{connections_};
    has_stream_timeout_expired_ = true;
    close_streams_if_due();
  });
}

void drain_controller::close_streams_if_due() {
  if (has_stream_timeout_expired_ && connections_.get_announced_phase() == phase::last_call) {
    connections_.get_resources().get_dispatcher().schedule_graceful_closes();
  }
}

void drain_controller::on_listener_closed() {
  loop_.post([this] {
    is_listener_closed_ = true;
    release_work_if_drained();
  });
}

void drain_controller::release_work_if_drained() noexcept {
  if (connections_.get_announced_phase() < phase::last_call || !is_listener_closed_) return;
  if (connections_.size() == 0 && connections_.get_resources().get_dispatcher().empty()) work_.reset();
}

void drain_controller::enter_last_call() {
  const connection_set::processing_scope scope{connections_};
  connections_.announce_phase(phase::last_call);
  start_idle_grace();
  connections_.get_resources().get_dispatcher().begin_last_call();
  close_streams_if_due();
  connections_.for_each_connection(&connection::enter_last_call);
  release_work_if_drained();
}

void drain_controller::start_idle_grace() {
  // The drain observes more reuse intervals, and its deadline can move, so a derived idle grace is recomputed.
  constexpr std::chrono::milliseconds update_interval{50};
  update_idle_grace();
  if (!server_.limits.idle_grace) {
    idle_grace_timer_.repeat(loop_.get_io_context(), update_interval, [this] { update_idle_grace(); });
  }
}

void drain_controller::update_idle_grace() {
  connections_.set_idle_grace(compute_idle_grace(connections_.get_resources().read_clock()));
}

duration drain_controller::compute_idle_grace(time_point now) const {
  if (server_.limits.idle_grace || server_.lifecycle.is_interrupted()) return server_.get_min_idle_grace();
  // A standby has no deadline.
  if (server_.get_phase() < phase::lame_duck) return server_.reuse_intervals->get_idle_grace(duration::max(), now);
  const stop_plan plan = server_.lifecycle.get_stop_plan();
  const time_point stop_start = server_.lifecycle.get_phase_start_time(phase::lame_duck);
  // The rest of the stop is reserved for the requests that arrive during this wait, and for hooks.
  const duration max_wait = std::min((plan.deadline - stop_start) / 5 * 3, (plan.cut_at - stop_start) / 4 * 3);
  if (now >= stop_start + max_wait) return server_.get_min_idle_grace();
  return server_.reuse_intervals->get_idle_grace(max_wait, now);
}

void drain_controller::enter_cut() {
  const connection_set::processing_scope scope{connections_};
  connections_.announce_phase(phase::cut);
  connections_.get_resources().get_dispatcher().cut_requests();
  update_counting_deadline();
  connections_.for_each_connection(&connection::enter_cut);
  // The last responses have half of the remaining time of the cut to be delivered.
  const time_point now = clock::now();
  const time_point delivery_deadline = now + (server_.lifecycle.get_stop_plan().get_cut_deadline() - now) / 2;
  cut_timer_.set(loop_.get_io_context(), delivery_deadline, [this] { finish_cut(); });
}

void drain_controller::finish_cut() {
  const connection_set::processing_scope scope{connections_};
  update_counting_deadline();
  connections_.for_each_connection(&connection::finish_cut);
}

// Counting unread requests may take a quarter of the remaining time of the cut.
void drain_controller::update_counting_deadline() {
  const time_point now = connections_.get_resources().read_clock();
  connections_.set_counting_deadline(now + (server_.lifecycle.get_stop_plan().get_cut_deadline() - now) / 4);
}

}  // namespace lastcall
