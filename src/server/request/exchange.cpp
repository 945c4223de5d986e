// The normal path of an exchange: opening, reading, running the handler, classifying the response, and recycling.

#include "server/request/exchange.hpp"

#include <cassert>
#include <exception>
#include <stdexcept>

#include "http/http1/response_writer.hpp"
#include "server/connection/session_host.hpp"
#include "server/request/client_address.hpp"
#include "server/request/dispatcher.hpp"
#include "server/request/producer.hpp"
#include "server/request/traffic_recording.hpp"

namespace lastcall {
namespace {

/// `received_size` is the number of body bytes that have been read from the socket of `host`.
bool has_small_body_arrived(const session_host& host, std::uint64_t content_length, std::size_t received_size) {
  constexpr std::size_t max_small_body_size = std::size_t{32} << 10U;
  if (content_length == 0 || content_length > max_small_body_size) return false;
  if (content_length <= received_size) return true;
  // With TLS, and so with a partial record, the number of unread bytes is only an upper bound.
  return received_size > 0 && host.get_tls() == nullptr && content_length - received_size <= host.get_unread_bytes();
}

[[noreturn, gnu::noinline]] void throw_cancelled_before_start() {
  throw std::runtime_error{"the request was cancelled before its handler started"};
}

}  // namespace

exchange_state::exchange_state(dispatcher& owner, detail::request_parts& parts, session_host& request_host,
                               exchange_observer* request_observer) noexcept
    : host{&request_host},
      observer{request_observer},
      peer_address{request_host.get_peer_address()},
      is_late{owner.get_server().get_phase() >= phase::last_call},
      body{parts, *owner.get_server().buffer_memory},
      recorder{owner.get_server(), owner.get_statistics(), request_host.now(), owner.take_serial()} {}

[[gnu::noinline]] exchange::exchange(dispatcher& owner) : dispatcher_{owner}, server_{owner.get_server()} {
  parts_.max_json_depth = server_.limits.max_json_depth;
  parts_.origin = this;
}

[[gnu::noinline]] exchange::~exchange() {
  if (state_) release_user_objects();
}

[[gnu::flatten]] void exchange::open(session_host& host, exchange_observer* observer) noexcept {
  assert(!state_ && runner_.is_idle());
  state_.emplace(dispatcher_, parts_, host, observer);
  if (is_tls_connection()) state_->certificate_subject = host.get_tls()->get_client_subject();
}

void exchange::match_route(bool has_body, std::uint64_t content_length, bool expects_continue,
                           std::size_t received_size) {
  assert(get_route() == nullptr);
  const route& target = server_.routes.match_route(parts_);
  state_->matched_route = &target;
  record_arrival(server_, *this, target, get_loop().get_poller().now());
  parts_.parameter_names = target.parameter_names;
  state_->body.set_expects_continue(expects_continue && has_body);
  if (content_length > target.settings.max_body_bytes) return reject_request(http::body_too_large);
  // A proxy also accepts a buffered body, which costs less than a pipe if all of it has arrived.
  const bool skips_pipe = server_.is_proxy && !get_memory_budget().is_constrained() &&
                          (!has_body || has_small_body_arrived(get_host(), content_length, received_size));
  if (target.kind == detail::route_kind::upload && !skips_pipe) {
    state_->body.begin_upload(make_pipe(byte_pipe::direction::to_handler));
    return start_handler();
  }
  if (!has_body) return;
  if (!admit_request()) return;
  state_->body.begin_buffering(content_length);
  charge_request();
}

bool exchange::is_continue_due() const {
  if (!state_->body.expects_continue() || was_committed()) return false;
  // An upload is requested only at its first read, so that middleware can reject it before the client sends it.
  return get_upload_pipe() ? get_upload_pipe()->has_started() : !has_response();
}

std::size_t exchange::get_pending_body_size() const noexcept {
  if (get_upload_pipe()) return get_upload_pipe()->size();
  return runner_.is_idle() ? state_->body.get_buffered_size() : 0;
}

void exchange::finish_request() {
  assert(get_route() != nullptr);
  state_->body.set_expects_continue(false);
  if (get_upload_pipe()) return get_upload_pipe()->finish();
  start_handler();
}

[[gnu::cold, gnu::noinline]] void exchange::reject_request(const http::protocol_error& failure) {
  if (failure.setting != nullptr && server_.is_proxy) dispatcher_.log_limit_exceeded(failure);
  if (is_handling() && get_upload_pipe()) {
    return get_upload_pipe()->fail(std::make_exception_ptr(http_error{failure.status, failure.reason}));
  }
  if (has_response()) return;
  if (failure.status == http::out_of_memory.status) return reject_as_overloaded();
  set_server_response(error(failure.status, failure.reason));
  state_->recorder.set_outcome(request_outcome::finished);
}

[[gnu::flatten, gnu::noinline]] void exchange::start_handler() {
  assert(get_loop().is_current_or_stopped());
  const bool is_admitted = admit_request() && admit_memory_use();
  if (!is_admitted) return clear_for_reuse(parts_.body);
  const route& target = *get_route();
  dispatcher_.get_admission_policy().add_handler();
  dispatcher_.get_statistics().running_counts[target.index].add(1);
  state_->cancellation.start_timeout(target.settings.timeout);
  runner_.start(target.handler);
}

void exchange::begin_handler() {
  const bool has_started = state_->cancellation.try_start_handler();
  if (!has_started) throw_cancelled_before_start();
}

void exchange::begin_handler_on_loop() {
  assert(get_loop().is_current_or_stopped());
  const bool has_started = state_->cancellation.try_start_handler_on_loop();
  if (!has_started) throw_cancelled_before_start();
}

response exchange::call_handler(const detail::handler& handler) {
  try {
    return handler.plain(*this);
  } catch (...) {
    return make_exception_response();
  }
}

void exchange::run_plain_handler() {
  state_->response.emplace_response([this] { return call_handler(get_route()->handler); });
}

void exchange::classify_response() {
  response& outgoing = get_response();
  shape_error(*this, outgoing);
  if (outgoing.error()) [[unlikely]] {
    classify_error_response();
  } else {
    state_->recorder.set_outcome(request_outcome::finished);
    if (state_->response.get_pipe() != nullptr) return;
    admission_policy& admission = dispatcher_.get_admission_policy();
    const std::size_t body_size = outgoing.body().size();
    admission.record_response_size(*get_route(), body_size);
    if (!admission.can_buffer_response(body_size)) return replace_oversized_response();
  }
  if (outgoing.get_filter_factory() != nullptr) [[unlikely]] {
    filter_buffered_body();
  }
}

std::optional<std::uint64_t> exchange::get_response_length() const noexcept {
  const response& outgoing = state_->response.get_response();
  if (outgoing.get_filter_factory() != nullptr && http::may_have_body(outgoing.status())) return std::nullopt;
  if (outgoing.is_streamed()) return outgoing.get_producer()->length;
  // A handler can omit the body of a response to HEAD. The length is then unknown, not zero.
  if (outgoing.body().empty() && method() == "HEAD") return std::nullopt;
  return outgoing.body().size();
}

byte_pipe* exchange::commit_response() {
  assert(get_loop().is_current_or_stopped());
  state_->response.commit();
  response& outgoing = get_response();
  // After a half-close the client can still read this response, but the service has not failed.
  const bool was_abandoned =
      outgoing.status() >= 500 && outgoing.error() && get_cancel_reason() == cancel_reason::client_left;
  const int status = was_abandoned ? request_recorder::client_closed_status : outgoing.status();
  state_->recorder.count_response(get_route(), status);
  if (server_.records_requests()) state_->recorder.record_response(*this, get_route(), outgoing, status);
  return state_->response.get_pipe();
}

void exchange::on_handler_returned() noexcept {
  state_->cancellation.get_timer().clear();
  if (state_->host == nullptr) dispatcher_.get_admission_policy().remove_orphan();
}

void exchange::on_suspended_handler_returned() {
  if (state_->observer != nullptr) return state_->observer->on_suspended_handler_returned();
  notify_session();
}

void exchange::on_runner_idle() noexcept {
  dispatcher_.get_admission_policy().remove_handler();
  dispatcher_.get_statistics().running_counts[get_route()->index].add(-1);
  state_->body.release_buffer();
}

void exchange::abort_out_of_memory() noexcept {
  // A cancelled exchange is never reused.
  cancellation_state& cancellation = state_->cancellation;
  if (cancellation.get_reason() == cancel_reason::none) cancellation.cancel(cancel_reason::client_left);
  if (state_->host != nullptr) state_->host->abort_out_of_memory();
}

[[gnu::flatten]] void exchange::close() noexcept {
  assert(state_->host != nullptr);
  if (server_.get_phase() >= phase::lame_duck && state_->recorder.is_finished())
    state_->host->record_finished_during_stop();
  state_->host = nullptr;
  state_->observer = nullptr;
  if (is_handling()) dispatcher_.get_admission_policy().add_orphan();
  if (is_handling() || state_->response.get_hooks() != nullptr) disconnect();
  recycle_if_unused();
}

bool exchange::is_reusable() const noexcept {
  return !get_upload_pipe() && state_->response.get_pipe() == nullptr && !runner_.has_shared_stop_token() &&
         state_->cancellation.get_reason() == cancel_reason::none;
}

void exchange::recycle_if_unused() noexcept {
  if (!runner_.is_idle() || state_->host != nullptr) return;
  state_->recorder.record_end(*this, get_route(), values_, snapshot_values_);
  if (get_route() != nullptr) {
    record_duration(server_, *this, *get_route(), get_loop().get_poller().now() - state_->recorder.get_open_time());
  }
  // User code can retain a pipe, which must not wake an event loop that has been destroyed.
  if (get_upload_pipe() || state_->response.get_pipe() != nullptr) fail_streams();
  const bool can_reuse = is_reusable();
  release_user_objects();

  state_ = std::nullopt;
  if (forwarding_) *forwarding_ = {};
  clear_parts();
  dispatcher_.recycle_exchange(*this, can_reuse);
}

// The destructors of these objects can use the request, so they run while `state_` is still valid.
void exchange::release_user_objects() noexcept {
  snapshot_values_.clear();
  saved_values_.clear();
  values_.clear();
  state_->response.release_producer();
}

// The buffers retain their capacity, so that the next request does not allocate.
void exchange::clear_parts() noexcept {
  clear_for_reuse(parts_.head);
  clear_for_reuse(parts_.trailer_section);
  clear_for_reuse(parts_.body);
  parts_.headers.clear();
  parts_.trailers.clear();
  parts_.parameters.clear();
  parts_.method = parts_.target = parts_.path = parts_.query = {};
}

event_loop& exchange::get_loop() const noexcept {
  return dispatcher_.get_loop();
}

std::string exchange::peer() const {
  const os::ip_address address = get_connection_peer();
  if (!server_.trusted_proxies.contains(address)) return address.to_text();
  return find_client_address(parts_.headers, address, server_.trusted_proxies).to_text();
}

bool exchange::secure() const noexcept {
  if (!server_.trusted_proxies.contains(get_connection_peer())) return is_tls_connection();
  return is_forwarded_scheme_secure(parts_.headers).value_or(is_tls_connection());
}

std::string_view exchange::client_certificate() const noexcept {
  return state_->certificate_subject ? std::string_view{*state_->certificate_subject} : std::string_view{};
}

}  // namespace lastcall
