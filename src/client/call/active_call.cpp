#include "client/call/active_call.hpp"

#include <cassert>
#include <format>
#include <new>
#include <stdexcept>
#include <utility>

#include <lastcall/http/upstream_error.hpp>
#include <lastcall/io/timeout_error.hpp>

namespace lastcall::http_client {

std::string format_call_error(std::string_view name, std::string_view cause) {
  return std::format("call {} failed: {}", name, cause);
}

active_call::active_call(std::shared_ptr<loop_client> owner, const call_settings& settings)
    : client_{std::move(owner)}, settings_{settings} {
  assert(client_->is_on_current_loop());
  client_->add_call(*this);
}

active_call::~active_call() {
  release_connection();
  try {
    const bool was_abandoned = state_ == call_state::running && started_at_ != never;
    if (was_abandoned && client_->get_host().is_cut(started_at_, settings_.drain_budget)) record_cut();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the report still lists the call's owner.
  }
}

active_call::timeout_guard active_call::start_timeout() {
  throw_if_interrupted();
  if (is_awaited_) throw std::logic_error{"two coroutines or threads are reading one client stream"};
  // The cached time is stale after a long handler, and the pool's expiry checks also depend on it.
  const time_point now = client_->get_loop().get_poller().read_clock();
  if (started_at_ == never) started_at_ = now;
  timeout_guard guard{this};
  is_awaited_ = true;
  deadline_ = add_saturating(now, settings_.timeout);
  if (deadline_ <= now) interrupt(call_state::timed_out);
  throw_if_interrupted();
  client_->watch_deadline(deadline_);
  return guard;
}

void active_call::interrupt(call_state reason) {
  deadline_ = never;
  if (state_ != call_state::running) return;
  state_ = reason;
  if (connection_) connection_->close();
  client_->get_connection_waiters().wake_first();
  wakeup_.notify();
  interrupt_source_.request_stop();
}

void active_call::throw_interruption() const {
  if (state_ == call_state::timed_out) {
    throw timeout_error{
        std::format("call {} timed out after {} while {}", settings_.name, to_text(settings_.timeout), activity_)};
  }
  const bool is_aborted = state_ == call_state::aborted;
  throw upstream_error{
      format_call_error(settings_.name, is_aborted ? "the client has been closed" : "an earlier read has failed"),
      may_have_run_};
}

std::stop_token active_call::get_interrupt_token() {
  if (!interrupt_source_.stop_possible()) interrupt_source_ = std::stop_source{};
  return interrupt_source_.get_token();
}

void active_call::finish() {
  assert(state_ == call_state::running);
  state_ = call_state::finished;
  release_connection();
}

void active_call::fail(std::string_view cause) {
  state_ = call_state::failed;
  if (connection_) connection_->close();
  release_connection();
  throw upstream_error{format_call_error(settings_.name, cause), may_have_run_};
}

void active_call::record_cut() {
  if (state_ != call_state::running || std::exchange(is_recorded_as_cut_, true)) return;
  const duration age = started_at_ == never ? duration::zero() : clock::now() - started_at_;
  client_->get_host().record_cut({.name = "call " + settings_.name, .age = age});
}

void active_call::set_connection(std::shared_ptr<origin_state> source, std::shared_ptr<connection> acquired) noexcept {
  assert(!connection_);
  origin_ = std::move(source);
  connection_ = std::move(acquired);
  ++origin_->call_count;
}

void active_call::release_connection() {
  if (!connection_) return;
  const auto source = std::exchange(origin_, nullptr);
  const auto released = std::exchange(connection_, nullptr);
  if (!source->pool) return;  // The client has closed the connection, and its event loop may be gone.
  --source->call_count;
  source->pool->release_connection(released);
  client_->get_connection_waiters().wake_first();
}

}  // namespace lastcall::http_client
