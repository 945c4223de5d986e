// The part of `server` that yields to another process, or takes over from one.

#include <cstdint>
#include <utility>

#include "server/server.hpp"

namespace lastcall {

void server::send_connections(os::descriptor channel) {
  // The flag is set on this thread, so that every event loop sees it before it sees the standby or the stop.
  if (context_.get_phase() < phase::cut) context_.handoff->has_successor = true;
  accept_loop_.post([this, posted = std::move(channel)] mutable { sender_.connect(std::move(posted)); });
}

void server::receive_connections(os::descriptor channel) {
  accept_loop_.post([this, posted = std::move(channel)] mutable {
    receivers_.remove_if([](const handoff_receiver& receiver) { return receiver.is_closed(); });
    if (!context_.is_closing_connections()) receivers_.emplace_back(context_, accept_loop_, shards_, std::move(posted));
  });
}

void server::enter_standby() {
  context_.handoff->is_standby = true;
  for (acceptor& listener : acceptors_) listener.update_accepting();
  accept_loop_.post([this] { receivers_.clear(); });
  shards_.apply_handoff_state();
}

void server::resume() {
  context_.handoff->is_standby = false;
  accept_loop_.post([this] { sender_.disconnect(); });
  for (acceptor& listener : acceptors_) listener.update_accepting();
  const std::uint64_t crossed_count = context_.handoff->crossed_request_count.exchange(0);
  if (context_.drains) context_.lifecycle.get_work_tracker()->count_cut_before_stop(crossed_count);
}

void server::close_streams() {
  for (shard& loop_shard : shards_) loop_shard.close_streams();
}

void server::enter_handoff_phase(phase next) {
  if (next < phase::lame_duck) return;
  // What a standby has lost belongs to the report of the retirement that ends it.
  if (const std::uint64_t crossed_count = context_.handoff->crossed_request_count.exchange(0); crossed_count > 0) {
    context_.lifecycle.get_work_tracker()->record_cut(
        {.name = handoff_state::crossed_request_name, .count = crossed_count});
  }
  if (next == phase::lame_duck) accept_loop_.post([this] { receivers_.clear(); });
  if (next == phase::cut && context_.handoff->has_successor.exchange(false)) {
    accept_loop_.post([this] { sender_.disconnect(); });
  }
  if (next == phase::close && sender_.get_sent_count() > 0) {
    context_.lifecycle.log(
        {.message = "passed connections to the successor", .fields = {{"connections", sender_.get_sent_count()}}});
  }
}

}  // namespace lastcall
