// The transfer of bytes between a connection's socket and its session.

#include "server/connection/connection.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <memory>
#include <utility>

#include "os/net/socket.hpp"
#include "server/connection/connection_set.hpp"
#include "server/http1/http1_session.hpp"

namespace lastcall {

connection::connection(connection_set& owner, os::accepted_socket accepted, connection_history history)
    : session_host{owner.get_resources(), std::move(accepted)},
      session_{std::make_unique<http1_session>(*this, history.has_sent_response)} {
  if (history.has_sent_response) transport_.mark_response_output();
  if (!history.input.empty()) {
    const std::size_t input_size = history.input.size();
    pending_input_ = std::make_unique<pending_input>(std::move(history.input), 0,
                                                     memory_charge{*get_server().buffer_memory, input_size});
    must_run_session_ = true;
  }
  registration_ = get_loop().get_poller().register_watcher(*this);
}

connection::~connection() {
  if (!is_closed()) get_loop().get_poller().unregister_watcher(registration_);
}

connection_set& connection::get_owner() const noexcept {
  return connection_set::from_resources(resources_);
}

void connection::start(time_point idle_since) {
  get_owner().get_timeouts().enqueue(*this, select_wait_state(), std::min(idle_since, resources_.read_clock()));
  process();
}

void connection::on_events(std::uint32_t events) {
  const connection_set::processing_scope scope{get_owner()};
  // Requests that arrived before a reset are not run, because their responses cannot be sent.
  if ((events & EPOLLERR) != 0) [[unlikely]] {
    return run_guarded([this] { close_after_error(os::get_option(transport_.get_socket(), SOL_SOCKET, SO_ERROR)); });
  }
  if ((events & EPOLLIN) != 0) input_state_.on_readable();
  if ((events & (EPOLLRDHUP | EPOLLHUP)) != 0) input_state_.on_hangup();
  if (events == 0 || input_state_.has_peer_closed()) must_run_session_ = true;
  process();
}

poller::waker connection::get_waker() const noexcept {
  return get_loop().get_poller().make_waker(registration_);
}

void connection::defer_processing() {
  if (!is_closed()) get_loop().get_poller().post_wakeup_once(registration_);
}

void connection::schedule_processing() {
  must_run_session_ = true;
  const connection* const active = get_owner().get_active_connection();
  if (is_closed() || active == this) return;
  if (active != nullptr) return get_waker().wake();  // Another connection is using the loop's buffers.
  const connection_set::processing_scope scope{get_owner()};
  resources_.read_clock();
  process();
}

// After a system call, the processor mispredicts each pending return. Flattening leaves as few returns as possible.
// The functions that most requests do not call are `noinline`, which keeps the remaining code small and contiguous.
[[gnu::flatten]] void connection::process() {
  if (is_closed()) return;
  connection_set& owner = get_owner();
  assert(owner.is_in_scope() && owner.get_active_connection() == nullptr);
  owner.set_active_connection(this);
  // The loop's buffers are released even if an exception other than `std::bad_alloc` propagates.
  const auto release_buffers = [](connection* self) {
    self->get_output().clear();
    self->resources_.get_buffers().spliced_output.pipe = nullptr;
    self->resources_.get_buffers().encrypted_output.clear();
    self->get_owner().set_active_connection(nullptr);
  };
  const std::unique_ptr<connection, decltype(release_buffers)> buffer_guard{this};
  run_guarded([this] {
    transfer_until_blocked();
    if (!is_closed()) update_timeout();
    if (get_server().is_handing_off()) hand_off_if_ready();
    if (!is_closed()) update_epoll_interest();
  });
}

void connection::transfer_until_blocked() {
  const time_point start_time = now();
  for (int step_count = 0;; ++step_count) {
    flush_output();
    if (is_closed()) return;
    const bool can_read = input_state_.is_readable() && (is_closing() || session_->can_accept_input());
    if (can_read || must_run_session_) {
      if (must_yield(step_count, start_time)) return defer_processing();
      if (has_exceeded_counting_deadline()) {
        return get_server().lifecycle.get_work_tracker()->record_cut({.name = "connection with uncounted requests"});
      }
      // The session consumes pending input first, so that reading does not make that buffer grow.
      const bool has_input_for_session = must_run_session_ && pending_input_;
      if (can_read && !has_input_for_session) {
        read_socket();
      } else {
        run_session({});
      }
    } else {
      if (!must_report_input_end()) return;
      report_input_end();
    }
  }
}

// One read can hold ten thousand small messages, so there is a time limit as well as a step limit. The first two steps
// always run, and they include a read if the socket is readable.
bool connection::must_yield(int step_count, time_point start_time) const noexcept {
  constexpr int min_step_count = 2;
  constexpr int max_step_count = 8;
  constexpr std::chrono::milliseconds time_slice{1};
  if (step_count < min_step_count || close_state_.is_discarding_output()) return false;
  return step_count >= max_step_count || clock::now() - start_time > time_slice;
}

void connection::read_socket() {
  std::size_t max_size = SIZE_MAX;
  if (get_server().is_proxy && get_server().tls == nullptr && !pending_input_ && !is_closing()) {
    const std::ptrdiff_t spliced_size = session_->splice_input(transport_.get_socket());
    if (spliced_size < 0) return close_after_error(errno);
    if (spliced_size > 0) return;
    max_size = session_->get_max_read_size();
  }
  std::string_view input;
  const read_status status = transport_.read(resources_.get_buffers(), input, max_size);
  if (status == read_status::socket_error) return close_after_error(errno);
  input_state_.on_read(status);
  if (status == read_status::tls_error) begin_close(true);
  if (status == read_status::ended) must_run_session_ = true;

  if (is_closing()) return discard_input(input);
  if (!input.empty()) return run_session(input);
  // In a drain, a TLS handshake that makes progress does not count as idle.
  const bool has_handshake_output = get_tls() != nullptr && !resources_.get_buffers().encrypted_output.empty();
  if (has_handshake_output && get_server().get_phase() >= phase::last_call) record_progress();
}

void connection::run_session(std::string_view new_input) {
  must_run_session_ = false;
  if (is_closing()) return;
  if (input_state_.has_peer_closed()) session_->on_peer_closed(false);
  std::string_view input = new_input;
  if (pending_input_) {
    auto& [bytes, offset, charge] = *pending_input_;
    if (!new_input.empty()) bytes.erase(0, std::exchange(offset, 0)).append(new_input);
    input = std::string_view{bytes}.substr(offset);
  }
  auto [consumed_bytes, next_session] = session_->receive(input);
  assert(consumed_bytes <= input.size());
  if (next_session) {
    session_ = std::move(next_session);
    must_run_session_ = true;
  }
  if (pending_input_ || consumed_bytes < new_input.size()) store_pending_input(new_input, consumed_bytes);
  if (input_state_.has_peer_closed()) session_->on_peer_closed(false);  // This notifies the requests just parsed.
}

[[gnu::noinline]] void connection::store_pending_input(std::string_view new_input, std::size_t consumed_bytes) {
  memory_budget& budget = *get_server().buffer_memory;
  if (pending_input_) {
    pending_input_->offset += consumed_bytes;
  } else {
    pending_input_ =
        std::make_unique<pending_input>(std::string{new_input.substr(consumed_bytes)}, 0, memory_charge{budget});
  }
  auto& [bytes, offset, charge] = *pending_input_;
  if (is_closing() || offset == bytes.size()) return pending_input_.reset();

  const bool fits = budget.can_buffer_partial_head(bytes.size());
  charge.set_size(bytes.capacity());
  if (fits || charge.get_bytes() == 0 || session_->get_wait_state() != wait_state::head) return;
  get_server().report_memory_shortage();
  abort_input(session::input_failure::no_memory);
}

// The session first completes the requests that it has received, and sends their responses.
bool connection::must_report_input_end() const noexcept {
  const bool is_input_exhausted = input_state_.has_ended() || close_state_.is_cut();
  return is_input_exhausted && !input_state_.is_end_reported() && !is_closing() && !transport_.is_blocked() &&
         session_->get_wait_state() != wait_state::handler;
}

void connection::report_input_end() {
  input_state_.mark_end_reported();
  abort_input(input_state_.has_ended() ? session::input_failure::end_of_input : session::input_failure::cut);
}

[[gnu::noinline]] void connection::abort_input(session::input_failure reason) {
  using enum session::input_failure;
  must_run_session_ = true;
  if (session_->get_wait_state() == wait_state::idle) {
    const bool has_partial_tls_record = select_wait_state() == wait_state::head;
    if (reason == cut && has_partial_tls_record) {
      get_server().lifecycle.get_work_tracker()->record_cut({.name = "unfinished request"});
    }
    if (reason != end_of_input) session_->begin_graceful_close();
  }
  const wait_state session_state = session_->get_wait_state();
  if (session_state == wait_state::idle) return begin_close(false);
  // A timeout applies only to the wait state in which it expired.
  if (reason != timeout || session_state == get_wait_state()) session_->abort_input(reason);
}

void connection::queue_output(std::string chunk) {
  transport_.queue_output(resources_.get_buffers(), std::move(chunk));
}

void connection::flush_output() {
  const bool has_new_output = !get_output().empty() || resources_.get_buffers().spliced_output.pipe != nullptr;
  if (is_closed() || (!has_new_output && !transport_.is_blocked() && get_tls() == nullptr)) return;
  const bool was_output_full = is_output_full();
  if (close_state_.is_discarding_output()) {
    transport_.discard_output();
    get_output().clear();
  } else {
    const write_status status = transport_.write(resources_.get_buffers(), close_state_.is_closing_cleanly());
    if (status == write_status::socket_error) return close_after_error(errno);
    const bool is_handshaking = get_tls() != nullptr && get_tls()->is_handshaking();
    if (status == write_status::progressed && !is_handshaking) record_progress();
  }
  if (was_output_full && !transport_.is_blocked()) must_run_session_ = true;
}

// A connection that is served and closed in its first `process` never enters the epoll set.
void connection::update_epoll_interest() {
  const epoll_interest interest = transport_.is_blocked() ? epoll_interest::input_and_output : epoll_interest::input;
  if (interest <= epoll_interest_) return;
  const int operation = epoll_interest_ == epoll_interest::none ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  const std::uint32_t events = EPOLLET | EPOLLIN | EPOLLRDHUP | (transport_.is_blocked() ? EPOLLOUT : 0U);
  const bool has_succeeded =
      get_loop().get_poller().update_epoll(operation, transport_.get_socket(), events, registration_);
  if (!has_succeeded) return close(close_reason::socket_error);
  epoll_interest_ = interest;
}

bool connection::has_peer_closed() const noexcept {
  return input_state_.has_peer_closed() || os::has_peer_closed(transport_.get_socket());
}

}  // namespace lastcall
