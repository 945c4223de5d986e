// The parts of an exchange that a producer or a proxy uses: pipes, protocol upgrades, interim responses and trailers.

#include <atomic>
#include <chrono>
#include <exception>
#include <stdexcept>

#include "http/http1/response_writer.hpp"
#include "server/connection/session.hpp"
#include "server/connection/session_host.hpp"
#include "server/request/dispatcher.hpp"
#include "server/request/exchange.hpp"
#include "server/request/producer.hpp"

namespace lastcall {

bool exchange::needs_producer() const noexcept {
  const response& outgoing = state_->response.get_response();
  return outgoing.is_streamed() && method() != "HEAD" &&
         (http::may_have_body(outgoing.status()) || outgoing.status() == 101) && find_stored_body() == nullptr;
}

bool exchange::must_delay_producer() const noexcept {
  return !state_->cancellation.is_disconnected() &&
         dispatcher_.get_admission_policy().must_delay_producer(*get_route(), state_->body.get_charged_bytes());
}

task<> exchange::run_producer() {
  constexpr std::chrono::milliseconds memory_poll_interval{20};
  const auto body_producer = get_response().get_producer();
  const bool was_started = std::atomic_ref{body_producer->has_started}.exchange(true);
  if (was_started) throw std::logic_error{"a streamed response can be sent only once"};
  while (must_delay_producer()) co_await sleep(memory_poll_interval);
  state_->cancellation.clear_timeout();
  if (state_->cancellation.is_disconnected()) cancel(cancel_reason::client_left);
  if (state_->cancellation.get_reason() != cancel_reason::none) throw stream_closed{};

  const auto pipe = make_pipe(byte_pipe::direction::to_client, body_producer->length);
  const body_filter_factory* const make_filter = get_response().get_filter_factory();
  if (make_filter != nullptr && get_response().status() != 101)
    attach_filter(*pipe, (*make_filter)(body_producer->length));
  state_->response.begin_stream(pipe, std::make_unique<producer_hooks>());
  dispatcher_.get_admission_policy().record_response_size(*get_route(), byte_pipe::capacity);
  std::exception_ptr failure;
  try {
    co_await body_producer->run(*this, pipe);
    pipe->finish();
  } catch (...) {
    failure = std::current_exception();
  }
  // The captures can use a resource, so they are destroyed while the request still counts as work.
  body_producer->run = nullptr;
  if (pipe->get_status() == byte_pipe::status::ended) co_return;
  fail_streams();
  std::rethrow_exception(failure ? failure : std::make_exception_ptr(stream_closed{}));
}

[[gnu::noinline]] void exchange::fail_streams() {
  if (get_upload_pipe()) fail_if_open(*get_upload_pipe());
  state_->response.fail_stream();
}

[[gnu::noinline]] std::shared_ptr<byte_pipe> exchange::make_pipe(byte_pipe::direction pipe_direction,
                                                                 std::optional<std::uint64_t> length) {
  return std::make_shared<byte_pipe>(pipe_direction, get_session_waker(), server_.buffer_memory, length);
}

poller::waker exchange::get_session_waker() {
  return state_->observer != nullptr ? state_->observer->get_waker() : get_host().get_waker();
}

void exchange::notify_session() {
  if (state_->observer != nullptr) state_->observer->mark_ready();
  if (state_->host == nullptr) return;
  const bool is_deferred = server_.is_proxy && !is_handling() &&
                           get_loop().get_poller().try_defer_to_batch_end(get_host().get_waker().target);
  if (!is_deferred) get_host().schedule_processing();
}

void exchange::on_graceful_close(std::function<void()> callback) {
  state_->response.get_hooks()->on_graceful_close = std::move(callback);
  if (server_.get_phase() < phase::last_call) return;
  // The dispatcher has already listed the requests that it closes, so this one closes when it first suspends.
  state_->cancellation.get_timer().set(get_loop().get_io_context(), clock::now(), [this] { close_gracefully(); });
}

void exchange::switch_protocol(session_factory factory, std::function<void()> on_disconnect) {
  producer_hooks& hooks = *state_->response.get_hooks();
  hooks.make_successor = std::move(factory);
  hooks.on_disconnect = std::move(on_disconnect);
}

[[gnu::noinline]] std::unique_ptr<session> exchange::make_successor() {
  return std::exchange(state_->response.get_hooks()->make_successor, nullptr)(get_host());
}

exchange::forwarding_state& exchange::get_forwarding_state() {
  if (!forwarding_) forwarding_ = std::make_unique<forwarding_state>();
  return *forwarding_;
}

void exchange::send_interim(response interim) {
  constexpr std::size_t max_unsent_responses = 16;
  std::vector<response>& unsent = get_forwarding_state().interim_responses;
  if (was_committed() || parts_.version < 11 || unsent.size() >= max_unsent_responses) return;
  unsent.push_back(std::move(interim));
  notify_session();
}

void exchange::set_response_trailers(header_list trailers) {
  get_forwarding_state().trailers = std::move(trailers);
}

void exchange::on_client_close(std::function<void()> callback) {
  if (callback && state_->cancellation.has_client_left()) return callback();
  if (callback || forwarding_) get_forwarding_state().on_client_close = std::move(callback);
}

}  // namespace lastcall
