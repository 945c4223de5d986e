#include "proxy/upstream/upstream_router.hpp"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <utility>

#include "io/timer.hpp"

namespace lastcall::proxy {
namespace {

struct held_count_decrementer {
  void operator()(proxy_context* context) const noexcept { --context->held_count; }
};

}  // namespace

upstream_lease upstream_router::try_lease(request& downstream, const client_affinity& affinity) {
  return resources_.held_requests.empty() ? lease_from_selected_pool(downstream, affinity) : upstream_lease{};
}

upstream_lease upstream_router::lease_from_selected_pool(request& downstream, const client_affinity& affinity) {
  if (balancer_.empty()) return {};
  upstream_pool& pool = balancer_.select_pool(affinity, resources_.loop.get_poller().now());
  if (upstream_lease lease = pool.try_lease(downstream)) return lease;
  // The pools share one descriptor quota, which the idle connections of the others may have exhausted.
  for (const auto& other : routed_pools_) other->close_idle_connections();
  return pool.try_lease(downstream);
}

task<upstream_lease> upstream_router::await_lease(request& downstream, const client_affinity& affinity,
                                                  upstream_lease attempt) {
  using namespace std::chrono_literals;
  const time_point started_at = clock::now();
  const time_point deadline = add_saturating(started_at, resources_.context.settings.hold);
  // Even with HOLD_MS=0, a connection needs time to open.
  const time_point connect_deadline = std::max<time_point>(deadline, started_at + 250ms);
  ++resources_.context.held_count;
  const std::unique_ptr<proxy_context, held_count_decrementer> held_count_guard{&resources_.context};

  for (duration retry_delay = 2ms; true; retry_delay = std::min<duration>(retry_delay * 2, 50ms)) {
    if (!attempt) attempt = co_await wait_in_hold_queue(downstream, affinity, deadline);
    if (!attempt) break;
    if (attempt->is_connecting()) co_await attempt->await_connect(connect_deadline);
    if (attempt.is_connected()) break;
    attempt.record_connect_failure();
    attempt = {};
    const time_point now = resources_.loop.get_poller().read_clock();
    if (now < connect_deadline && balancer_.has_available_pool(now)) continue;
    if (!holds_requests_ || now >= deadline) break;
    co_await sleep(retry_delay);
  }
  co_return attempt;
}

task<upstream_lease> upstream_router::wait_in_hold_queue(request& downstream, const client_affinity& affinity,
                                                         time_point deadline) {
  hold_queue::entry entry{resources_.held_requests};
  timer timeout;
  timeout.set(resources_.loop.get_io_context(), deadline, [&entry] { entry.wake(); });
  while (true) {
    const time_point now = resources_.loop.get_poller().read_clock();
    if (entry.is_first()) {
      if (upstream_lease lease = lease_from_selected_pool(downstream, affinity)) co_return lease;
    }
    if (now >= deadline || (!holds_requests_ && balancer_.empty())) co_return upstream_lease{};
    co_await entry.wait();
  }
}

void upstream_router::set_routes(const routing_table& table, const close_schedule& schedule) {
  assert(resources_.loop.is_current());
  std::erase_if(pools_, [](const auto& pool) { return pool.expired(); });
  pool_list previous = std::exchange(routed_pools_, {});
  balancer_.set_pools(add_pools(table.serving, previous), add_pools(table.canary, previous), table.canary_percent);
  for (const auto& pool : add_pools(table.standby, previous)) pool->close_unused_connections();
  for (const auto& pool : previous) pool->retire(schedule);
  resources_.held_requests.wake_first();
}

pool_list upstream_router::add_pools(const std::vector<backend_route>& routes, pool_list& previous) {
  pool_list pools;
  for (const backend_route& route : routes) {
    const auto existing =
        std::ranges::find(previous, route.target.get(), [](const auto& pool) { return &pool->get_backend(); });
    if (existing != previous.end()) {
      pools.push_back(std::move(*existing));
      previous.erase(existing);
    } else {
      pools.push_back(std::make_shared<upstream_pool>(resources_, route.target, route.usage_token));
      pools_.push_back(pools.back());
      if (last_call_schedule_) pools.back()->close_streams(*last_call_schedule_);
    }
    routed_pools_.push_back(pools.back());
  }
  return pools;
}

void upstream_router::close_streams(const close_schedule& schedule) {
  last_call_schedule_ = schedule;
  for (const auto& pool : get_pools()) pool->close_streams(schedule);
}

void upstream_router::close_retired_streams(const backend& target, const close_schedule& schedule) {
  for (const auto& pool : get_pools()) {
    if (&pool->get_backend() == &target && pool->is_retired()) pool->close_streams(schedule);
  }
}

void upstream_router::cut_requests(const backend& target, const std::string& reason, cut_scope scope) {
  for (const auto& pool : get_pools()) {
    if (&pool->get_backend() == &target) pool->cut_requests(reason, scope);
  }
}

void upstream_router::stop_holding() {
  holds_requests_ = false;
  resources_.held_requests.wake_first();
}

pool_list upstream_router::get_pools() const {
  pool_list pools;
  for (const auto& reference : pools_) {
    if (auto pool = reference.lock()) pools.push_back(std::move(pool));
  }
  return pools;
}

}  // namespace lastcall::proxy
