// Applies the decisions of `admission_policy` to an exchange. A rejected request gets 503, and its handler never runs.

#include <cassert>

#include "server/request/dispatcher.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {

bool exchange::admit_request() {
  if (has_response()) return false;
  const admission_decision decision = dispatcher_.get_admission_policy().check_request(*get_route(), state_->is_late);
  if (decision == admission_decision::accepted) [[likely]] {
    return true;
  }
  apply_rejection(decision);
  return false;
}

// Closing a connection does not free a body that a handler owns, so memory use is limited before the handler starts.
bool exchange::admit_memory_use() {
  const admission_policy& admission = dispatcher_.get_admission_policy();
  const std::size_t request_size = parts_.head.size() + parts_.trailer_section.size() + parts_.body.size();
  if (!admission.needs_memory_check(*get_route(), request_size)) [[likely]] {
    return true;
  }
  if (!charge_request()) return false;
  if (admission.can_buffer_predicted_response(*get_route(), state_->body.get_charged_bytes())) return true;
  reject_for_memory();
  return false;
}

[[gnu::noinline]] bool exchange::charge_request() {
  const std::size_t size = state_->body.get_header_size() + (get_upload_pipe() ? 0 : get_pending_body_size());
  if (size < memory_budget::min_charge) [[likely]] {
    return true;
  }
  const duration age = get_loop().get_poller().now() - state_->recorder.get_open_time();
  const bool fits = dispatcher_.get_admission_policy().can_buffer_request(size, state_->body.get_charged_bytes(), age);
  if (!fits && !is_handling() && !has_response()) {
    reject_for_memory();
    return false;
  }
  state_->body.set_charge(size);
  return true;
}

[[gnu::cold, gnu::noinline]] void exchange::apply_rejection(admission_decision decision) {
  assert(decision != admission_decision::accepted && !is_handling());
  std::string_view reason = "the service is stopping";
  if (decision == admission_decision::overloaded) reason = "the service is overloaded";
  if (decision == admission_decision::starting) reason = "the service is starting";
  set_server_response(make_unavailable_response(reason));
  state_->recorder.set_outcome(request_outcome::rejected);
  if (decision == admission_decision::cut) state_->recorder.record_cut(get_route());
}

void exchange::reject_as_overloaded() {
  // An existing response can come from a handler, and a 503 would then be false.
  if (!has_response()) apply_rejection(admission_decision::overloaded);
}

[[gnu::cold, gnu::noinline]] void exchange::reject_for_memory() {
  reject_as_overloaded();
  state_->body.discard_buffer();
  server_.report_memory_shortage();
}

}  // namespace lastcall
