#include "server/request/admission_policy.hpp"

#include <algorithm>
#include <chrono>

#include "server/request/cancellation_state.hpp"

namespace lastcall {
namespace {

/// The approximate heap size of a suspended handler and its HTTP/2 stream.
constexpr std::size_t suspended_handler_size = 2560;

}  // namespace

// Suspended handlers may use half of MAX_BUFFERED_BYTES. The orphan limit is well above the handler limit, so that
// clients which open many streams and disconnect do not exclude all other clients.
admission_policy::admission_policy(const server_context& server)
    : server_{server},
      response_sizes_(server.routes.get_routes().size()),
      max_handlers_{server.buffer_memory->get_limit() / 2 / (server.loop_count * server.listener_count) /
                        suspended_handler_size +
                    1},
      max_orphans_{std::min(server.limits.max_connections, max_handlers_ * 4)} {}

[[gnu::cold, gnu::noinline]] admission_decision admission_policy::check_drain_policy(const route& target, bool is_late,
                                                                                     phase current) const {
  // With a ready successor, a WebSocket is accepted and then closed with 1001, which makes its client reconnect.
  const bool can_reconnect =
      target.kind == detail::route_kind::websocket && server_.lifecycle.get_succession() == succession::successor;
  if (can_reconnect && current < phase::cut) return admission_decision::accepted;

  const drain policy = target.settings.drain;
  if (policy == drain::cancel || target.is_long_lived()) return admission_decision::stopping;
  const bool rejects_late_requests = policy == drain::reject || clock::now() >= get_drain_deadline(server_, target);
  if (is_late && rejects_late_requests) return admission_decision::stopping;
  return current < phase::cut ? admission_decision::accepted : admission_decision::cut;
}

bool admission_policy::can_buffer_request(std::size_t size, std::size_t charged_bytes, duration age) const noexcept {
  const memory_budget& budget = *server_.buffer_memory;
  const bool has_priority = age >= std::chrono::seconds{1} && budget.can_continue_upload(size, charged_bytes);
  return has_priority || budget.can_allocate(size, charged_bytes);
}

bool admission_policy::can_buffer_predicted_response(const route& target, std::size_t charged_bytes) const noexcept {
  if (target.is_long_lived()) return !server_.connection_memory->exceeds_hard_limit();
  return server_.buffer_memory->can_allocate(response_sizes_[target.index], charged_bytes);
}

// Without the delay, handlers that were admitted together would all fill their pipes at once. A request that holds a
// charge never waits, so the delays cannot deadlock.
bool admission_policy::must_delay_producer(const route& target, std::size_t charged_bytes) const noexcept {
  return server_.buffer_memory->exceeds_limit() && target.kind == detail::route_kind::ordinary && charged_bytes == 0;
}

// A stream holds its headers until it closes, even if it gets 503. The previous size predicts the next one.
bool admission_policy::can_buffer_stream(std::size_t previous_head_size) const noexcept {
  return server_.buffer_memory->can_buffer_partial_head(previous_head_size);
}

}  // namespace lastcall
