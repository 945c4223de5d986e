#include "server/server.hpp"

#include <utility>

namespace lastcall {

server::server(server_context context, std::span<event_loop* const> loops, event_loop& accept_loop,
               std::unique_ptr<os::listener> listener, std::vector<server_listener> extra_listeners)
    : context_{std::move(context)}, accept_loop_{accept_loop}, sender_{context_, accept_loop, shards_} {
  context_.loop_count = loops.size();
  context_.listener_count = 1 + extra_listeners.size();
  context_.report_memory_shortage = [this] {
    for (shard& loop_shard : shards_) loop_shard.request_eviction();
  };
  context_.hand_off = [this](connection_set& origin, transferred_connection&& leaving) {
    accept_loop_.post(
        [this, &origin, posted = std::move(leaving)] mutable { sender_.submit(origin, std::move(posted)); });
  };
  add_listener({.socket = std::move(listener), .tls = context_.tls}, loops);
  for (server_listener& extra : extra_listeners) add_listener(std::move(extra), loops);
  if (context_.drains)
    summary_registration_ = context_.lifecycle.get_work_tracker()->add_source([this] { return get_summary(); });
}

void server::add_listener(server_listener listener, std::span<event_loop* const> loops) {
  server_context& listener_context = listener_contexts_.emplace_back(context_);
  listener_context.tls = listener.tls;
  listener_context.over_tcp = listener.socket->get_address().family() != AF_UNIX;
  listener_context.listener_id = listener.socket->get_id();
  for (event_loop* loop : loops) shards_.add_shard(listener_context, *loop);
  acceptors_.emplace_back(listener_context, accept_loop_, shards_, std::move(listener.socket));
}

void server::enter_phase(phase next) {
  enter_handoff_phase(next);
  for (shard& loop_shard : shards_) loop_shard.enter_phase(next);
  for (acceptor& listener : acceptors_) listener.enter_phase(next);
}

void server::start_accepting() {
  for (acceptor& listener : acceptors_) listener.update_accepting();
}

void server::on_accepting_stopped(std::function<void()> callback) {
  // Every acceptor calls this function on `accept_loop_`.
  const auto count_close = [open_count = std::make_shared<std::size_t>(acceptors_.size()),
                            on_stopped = std::move(callback)] {
    if (--*open_count == 0) on_stopped();
  };
  for (acceptor& listener : acceptors_) listener.on_listener_closed(count_close);
}

void server::release_listener() {
  for (acceptor& listener : acceptors_) listener.release_listener();
}

std::vector<route_traffic> server::get_traffic() const {
  std::vector<route_traffic> totals(context_.routes.get_routes().size());
  for (const shard& loop_shard : shards_) loop_shard.add_traffic_to(totals);
  return totals;
}

request_activity server::get_activity() const {
  request_activity totals;
  for (const shard& loop_shard : shards_) loop_shard.add_activity_to(totals);
  return totals;
}

work_summary server::get_summary() const {
  work_summary total;
  for (const shard& loop_shard : shards_) {
    work_summary shard_summary = loop_shard.get_summary();
    total.counts += shard_summary.counts;
    total.undelivered += shard_summary.undelivered;
    total.undelivered_from_stop += shard_summary.undelivered_from_stop;
    total.running.append_range(std::move(shard_summary.running));
  }
  for (const acceptor& listener : acceptors_) {
    const std::size_t queued_count = listener.get_queued_count();
    if (queued_count > 0) total.running.push_back({.name = "connection not yet accepted", .count = queued_count});
  }
  return total;
}

}  // namespace lastcall
