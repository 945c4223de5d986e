#include "proxy/upstream/upstream_lease.hpp"

#include <cassert>
#include <chrono>
#include <exception>
#include <format>
#include <utility>

#include <lastcall/io/stream_closed.hpp>

#include "proxy/gateway/error_responses.hpp"
#include "proxy/upstream/upstream_pool.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {

upstream_lease::upstream_lease(std::shared_ptr<upstream_pool> pool, std::shared_ptr<http_client::connection> upstream,
                               request& downstream)
    : pool_{std::move(pool)}, upstream_{std::move(upstream)}, downstream_{&downstream} {
  increment_counter(backend::counter::requests);
  increment_counter(backend::counter::active);
}

upstream_lease::~upstream_lease() {
  if (!upstream_) return;
  forwarding::on_client_close(*downstream_, nullptr);
  const bool is_cut_by_server = state_ != lease_state::cut && forwarding::is_cut(*downstream_);
  if (is_cut_by_server) get_backend().record_cut();
  const std::size_t loop_index = upstream_->get_event_loop().get_index();
  if (on_close_request_) get_backend().decrement(backend::counter::streams, loop_index);
  get_backend().decrement(backend::counter::active, loop_index);
  pool_->release_connection(upstream_);
}

void upstream_lease::swap(upstream_lease& other) noexcept {
  swap_nodes(other);
  pool_.swap(other.pool_);
  upstream_.swap(other.upstream_);
  std::swap(downstream_, other.downstream_);
  on_close_request_.swap(other.on_close_request_);
  origin_tracker_.swap(other.origin_tracker_);
  std::swap(sent_at_, other.sent_at_);
  std::swap(state_, other.state_);
  std::swap(outcome_, other.outcome_);
}

backend& upstream_lease::get_backend() const noexcept {
  return pool_->get_backend();
}

const std::shared_ptr<backend>& upstream_lease::share_backend() const noexcept {
  return pool_->backend_;
}

void upstream_lease::increment_counter(backend::counter name) const noexcept {
  get_backend().increment(name, upstream_->get_event_loop().get_index());
}

void upstream_lease::record_connect_failure() const {
  pool_->available_at_ = clock::now() + std::chrono::milliseconds{100};
}

void upstream_lease::record_send() {
  sent_at_ = upstream_->get_event_loop().get_poller().now();
  crash_detector& detector = get_backend().get_crash_detector();
  if (!detector.is_in_use(sent_at_)) return;
  // A crash that has already happened must not be attributed to this request.
  detector.refresh(std::chrono::milliseconds{1});
  sent_at_ = clock::now();
  origin_tracker_ = std::make_unique<origin_tracker>(get_backend(), *upstream_, sent_at_);
}

response upstream_lease::take_response_head() {
  response head = upstream_->get_parser().take_head();
  get_backend().record_response(upstream_->get_event_loop().get_index());
  outcome_ = outcome::succeeded;
  if (head.status() / 100 == 5) record_failure();

  const http::response_framing& framing = upstream_->get_framing();
  if (!framing.ends_with_connection() || framing.done || head.status() == 101) {
    origin_tracker_.reset();
    return head;
  }
  crash_detector& detector = get_backend().get_crash_detector();
  detector.record_use(clock::now());
  // A process that was forked for this request must be found before its parent reaps it.
  detector.refresh(clock::now() - sent_at_);
  if (origin_tracker_) {
    origin_tracker_->schedule_search();
  } else {
    origin_tracker_ = std::make_unique<origin_tracker>(get_backend(), *upstream_, sent_at_);
  }
  return head;
}

void upstream_lease::record_failure() noexcept {
  if (outcome_ == outcome::pending) increment_counter(backend::counter::completed);
  if (std::exchange(outcome_, outcome::failed) != outcome::failed) increment_counter(backend::counter::errors);
}

void upstream_lease::throw_if_ended_by_crash() const {
  const bool has_read_fin = upstream_->is_response_complete() && !upstream_->get_framing().done;
  if (has_read_fin && origin_tracker_->has_origin_crashed()) {
    throw http::invalid_response{"the process crashed within a body that has no length"};
  }
}

void upstream_lease::throw_close_error() const {
  if (const std::exception_ptr& error = upstream_->get_close_error()) std::rethrow_exception(error);
  throw stream_closed{};
}

void upstream_lease::forward_client_close() {
  forwarding::on_client_close(*downstream_, [upstream = upstream_.get()] { upstream->shut_down_output(); });
}

response upstream_lease::report_failure(const http::invalid_response& error) {
  if (upstream_->has_sent_fin()) return make_client_closed_response();
  record_failure();
  log_failure(error.what());
  response failure = make_bad_gateway_response(*downstream_, error.what());
  if (is_draining()) abort_request(failure);
  return failure;
}

void upstream_lease::cut_request(const std::string& reason) {
  if (state_ == lease_state::cut || forwarding::is_cut(*downstream_)) return;
  std::string message = "the request was cut: " + reason;
  response failure = make_bad_gateway_response(*downstream_, message);
  log_failure(std::move(message));
  abort_request(std::move(failure));
}

void upstream_lease::report_dropped_messages(std::size_t count, std::string_view sender) const {
  if (count == 0) return;
  log_failure(std::format("dropped {} WebSocket message{} that {} sent during the close", count, count == 1 ? "" : "s",
                          sender));
  get_backend().record_cut(count);
  pool_->get_context().record_cut({.name = "dropped messages of a WebSocket", .count = count});
}

void upstream_lease::report_rejected_messages(std::size_t count) const {
  if (count == 0) return;
  log_failure(std::format("rejected {} WebSocket message{} that arrived after the close", count, count == 1 ? "" : "s"),
              log_level::warning);
  forwarding::count_rejected_messages(*downstream_, count);
}

void upstream_lease::abort_request(response failure) {
  state_ = lease_state::cut;
  get_backend().record_cut();
  upstream_->close();
  forwarding::cut_request(*downstream_, std::move(failure));
}

void upstream_lease::log_failure(std::string message, log_level level) const {
  log_fields fields{{"method", std::string{downstream_->method()}},
                    {"path", std::string{downstream_->path()}},
                    {"generation", get_backend().get_generation()},
                    {"worker", static_cast<std::int64_t>(get_backend().get_worker_index())}};
  const proxy_context& context = pool_->get_context();
  if (context.has_access_log) fields.emplace_back("id", downstream_->id());
  context.log({.level = level, .message = std::move(message), .fields = std::move(fields)});
}

void upstream_lease::on_close_request(std::function<void()> callback) {
  assert(callback && !on_close_request_);
  on_close_request_ = std::move(callback);
  increment_counter(backend::counter::streams);
  pool_->add_stream(*this);
}

void upstream_lease::request_close() {
  if (state_ == lease_state::cut) return;
  state_ = lease_state::close_requested;
  on_close_request_();
  upstream_->wake_reader();
}

time_point upstream_lease::get_close_deadline() const noexcept {
  return pool_->get_close_deadline();
}

bool upstream_lease::is_draining() const noexcept {
  return pool_->is_draining();
}

}  // namespace lastcall::proxy
