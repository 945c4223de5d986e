#include "client/call/connector.hpp"

#include <algorithm>
#include <cerrno>
#include <format>
#include <system_error>
#include <utility>

#include "io/timer.hpp"

namespace lastcall::http_client {

bool connector::try_reuse_connection() {
  loop_client& owner = call_.get_client();
  return owner.get_connection_waiters().empty() &&
         try_take_idle_connection(owner.get_origin_state(request_.get_origin(), request_.has_credentials()));
}

bool connector::try_take_idle_connection(const std::shared_ptr<origin_state>& state) {
  // The pool discards its connections to a server that may be paused, unless they are meant to stay idle for long.
  const bool has_default_policy =
      !request_.get_origin().uses_tls && !call_.get_client().get_config().get_options().idle_timeout;
  auto idle = state->pool->take_idle_connection(has_default_policy && state->call_count > 0);
  if (!idle) return false;
  call_.set_connection(state, std::move(idle));
  is_connection_reused_ = true;
  return true;
}

bool connector::try_open_connection(const std::shared_ptr<origin_state>& state, const os::address& address) {
  loop_client& owner = call_.get_client();
  state->pool->set_address(address);
  auto opened = state->pool->open_connection(*owner.get_host().memory);
  while (!opened && owner.close_some_idle_connections())
    opened = state->pool->open_connection(*owner.get_host().memory);
  if (!opened) return false;
  opened->wake_reader_when_writable();
  opened->get_parser().keep_date();
  call_.set_connection(state, std::move(opened));
  is_connection_reused_ = false;
  return true;
}

task<> connector::connect(bool may_reuse) {
  using namespace std::chrono_literals;
  client_config& config = call_.get_client().get_config();
  const origin& server = request_.get_origin();
  // This blocks the loop at most once. `offload` would deadlock if every thread of the pool is in a blocking call.
  if (server.uses_tls && config.find_tls_context() == nullptr) config.load_tls_context();
  call_.throw_if_interrupted();
  const auto state = call_.get_client().get_origin_state(server, request_.has_credentials());
  duration attempt_timeout = 300ms;
  // After a failure the server may have moved, so the cached addresses expire sooner.
  for (duration max_lookup_age = 5s; true; max_lookup_age = 500ms) {
    const auto lookup = co_await resolve_origin(state, max_lookup_age);
    if (lookup->addresses.empty()) last_error_ = std::format("cannot resolve {}: {}", server.host, lookup->error);
    const round_result result = co_await try_addresses(state, lookup, attempt_timeout, may_reuse);
    if (result == round_result::connected) co_return;
    if (result == round_result::failed) {
      co_await wait_before_retry(last_error_);
    } else {
      attempt_timeout = std::min<duration>(attempt_timeout * 2, 10s);
    }
  }
}

task<> connector::wait_before_retry(std::string cause) {
  constexpr std::chrono::milliseconds max_retry_delay{200};
  loop_client& owner = call_.get_client();
  const time_point now = clock::now();
  if (retry_deadline_ == never) retry_deadline_ = add_saturating(now, owner.get_config().get_options().retry_timeout);
  // An error that names the cause is more useful than the timeout that would otherwise follow.
  const time_point retry_at = std::min(now + retry_delay_, retry_deadline_);
  if (now >= retry_deadline_ || retry_at + retry_delay_ >= call_.get_deadline()) call_.fail(cause);
  retry_delay_ = std::min<duration>(retry_delay_ * 2, max_retry_delay);
  timer backoff;
  backoff.set(owner.get_loop().get_io_context(), retry_at, [this] { call_.get_wakeup().notify(); });
  co_await call_.get_wakeup().wait();
  call_.throw_if_interrupted();
}

task<std::shared_ptr<host_lookup>> connector::resolve_origin(std::shared_ptr<origin_state> state, duration max_age) {
  const auto is_usable = [max_age](const host_lookup& cached) {
    return cached.is_pending() || (!cached.addresses.empty() && clock::now() - cached.completed_at < max_age);
  };
  if (!state->lookup || !is_usable(*state->lookup)) {
    state->lookup = call_.get_client().get_resolver().start_lookup(request_.get_origin());
  }
  auto lookup = state->lookup;
  call_.set_activity("resolving the host name");
  const wait_queue::entry waiter{lookup->waiters, call_.get_wakeup()};
  while (lookup->is_pending()) {
    co_await call_.get_wakeup().wait();
    call_.throw_if_interrupted();
  }
  co_return lookup;
}

task<connector::round_result> connector::try_addresses(std::shared_ptr<origin_state> state,
                                                       std::shared_ptr<host_lookup> lookup, duration attempt_timeout,
                                                       bool may_reuse) {
  const std::size_t address_count = lookup->addresses.size();
  const std::size_t first_index = state->preferred_index;
  round_result result = round_result::failed;
  for (std::size_t offset = 0; offset < address_count; ++offset) {
    const std::size_t index = (first_index + offset) % address_count;
    co_await acquire_connection(state, lookup->addresses[index], may_reuse);
    if (is_connection_reused_) co_return round_result::connected;

    connection& attempt = call_.get_connection();
    call_.set_activity("connecting");
    co_await attempt.await_connect(address_count > 1 ? clock::now() + attempt_timeout : never);
    call_.throw_if_interrupted();
    if (attempt.is_open() && request_.get_origin().uses_tls) co_await perform_handshake();
    if (attempt.is_open()) {
      state->preferred_index = index;
      co_return round_result::connected;
    }
    if (attempt.get_connect_error() == 0) result = round_result::timed_out;
    last_error_ = std::format("cannot connect to {}: {}", lookup->addresses[index].to_text(),
                              std::generic_category().message(attempt.get_connect_error()));
    call_.release_connection();
  }
  co_return result;
}

task<> connector::acquire_connection(std::shared_ptr<origin_state> state, os::address address, bool may_reuse) {
  const wait_queue::entry waiter{call_.get_client().get_connection_waiters(), call_.get_wakeup()};
  call_.set_activity("waiting for a connection, because max_connections are in use");
  while (true) {
    if (waiter.is_first() && ((may_reuse && try_take_idle_connection(state)) || try_open_connection(state, address))) {
      co_return;
    }
    co_await call_.get_wakeup().wait();
    call_.throw_if_interrupted();
  }
}

task<> connector::perform_handshake() {
  const client_config& config = call_.get_client().get_config();
  const std::string& server_name = config.get_options().tls.server_name;
  const bool uses_server_name = !server_name.empty() && request_.has_credentials();
  connection& attempt = call_.get_connection();
  call_.set_activity("performing the TLS handshake");
  try {
    attempt.begin_tls(tls_session{*config.find_tls_context(),
                                  uses_server_name ? server_name : request_.get_origin().host,
                                  request_.has_credentials()});
    while (!attempt.advance_handshake() && attempt.is_open()) {
      co_await attempt.await_event();
      call_.throw_if_interrupted();
    }
  } catch (const tls_error& error) {
    call_.fail(error.what());
  }
}

}  // namespace lastcall::http_client
