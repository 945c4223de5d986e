#include "proxy/upstream/upstream_pool.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "server/forwarding.hpp"

namespace lastcall::proxy {

upstream_pool::upstream_pool(pool_resources& resources, std::shared_ptr<backend> target,
                             std::shared_ptr<void> usage_token)
    : usage_token_{std::move(usage_token)},
      resources_{resources},
      backend_{std::move(target)},
      connections_{resources.loop, backend_->get_address(), resources.socket_quota} {}

upstream_lease upstream_pool::try_lease(request& downstream) {
  assert(state_ != pool_state::retired);
  auto upstream = connections_.take_idle_connection(!requests_.empty());
  if (!upstream) upstream = connections_.open_connection(forwarding::get_memory_budget(downstream));
  if (!upstream) return {};
  upstream_lease lease{shared_from_this(), std::move(upstream), downstream};
  requests_.push_back(lease);
  return lease;
}

void upstream_pool::release_connection(const std::shared_ptr<http_client::connection>& upstream) noexcept {
  resources_.held_requests.wake_first();
  if (state_ == pool_state::retired) return upstream->close();
  connections_.release_connection(upstream);
}

void upstream_pool::add_stream(upstream_lease& lease) {
  lease.unlink();
  if (stream_state_ == stream_state::open) return open_streams_.push_back(lease);
  closing_streams_.push_back(lease);
  lease.request_close();
}

void upstream_pool::close_streams(const close_schedule& schedule) {
  close_deadline_ = std::min(close_deadline_, schedule.deadline);
  for (upstream_lease& lease : closing_streams_) lease.request_close();
  if (std::exchange(stream_state_, stream_state::closing) == stream_state::closing) return;
  stream_drain_timer_.clear();
  close_scheduler_.start(resources_.loop.get_io_context(), open_streams_.size(), schedule.window,
                         [this](std::size_t count) { request_stream_closes(count); });
}

void upstream_pool::request_stream_closes(std::size_t count) {
  for (; count > 0 && !open_streams_.empty(); --count) add_stream(open_streams_.front());
}

void upstream_pool::retire(const close_schedule& schedule) {
  state_ = pool_state::retired;
  close_unused_connections();
  const duration delay = get_context().settings.stream_drain_timeout;
  if (delay == duration{} || stream_state_ == stream_state::closing) return close_streams(schedule);
  const close_schedule delayed{.window = schedule.window, .deadline = add_saturating(schedule.deadline, delay)};
  stream_drain_timer_.set(resources_.loop.get_io_context(), add_saturating(clock::now(), delay),
                          [this, delayed] { close_streams(delayed); });
}

void upstream_pool::close_unused_connections() {
  close_idle_connections();
  for (const upstream_lease& lease : requests_) {
    if (lease->is_connecting()) lease->close();
  }
}

// Cutting a request processes its client connection, which can end other requests, so each lease is unlinked first.
void upstream_pool::cut_requests(const std::string& reason, cut_scope scope) {
  lease_list remaining;
  remaining.splice(remaining.end(), requests_);
  if (scope == cut_scope::all) {
    remaining.splice(remaining.end(), open_streams_);
    remaining.splice(remaining.end(), closing_streams_);
  }
  while (!remaining.empty()) {
    upstream_lease& lease = remaining.front();
    remaining.pop_front();
    if (lease.is_connected()) {
      lease.cut_request(reason);
    } else {
      lease->close();
    }
  }
}

}  // namespace lastcall::proxy
