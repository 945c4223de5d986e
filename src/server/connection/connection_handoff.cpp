// The passing of a cleartext HTTP/1 connection to a successor. It leaves between two requests, when the client has
// acknowledged every response, so that each process completes and counts its own requests.

#include <sys/epoll.h>

#include <cassert>
#include <chrono>
#include <utility>

#include "server/connection/connection.hpp"
#include "server/connection/connection_set.hpp"

namespace lastcall {

void connection::apply_handoff_state() {
  if (is_closing()) return;
  if (get_server().is_standby()) session_->begin_graceful_close();
  schedule_processing();
}

bool connection::can_hand_off(std::size_t input_size) const noexcept {
  // A client may read its responses only after it has sent all its requests, so a longer pause could be a deadlock.
  constexpr std::chrono::seconds max_pause{1};
  const bool is_delivery_stalled = get_wait_state() == wait_state::delivery && !delivery_.is_delivered() &&
                                   delivery_.is_unchanged_for(max_pause, now());
  return input_size <= connection_history::max_input_size && !is_delivery_stalled && !close_state_.is_cut() &&
         !input_state_.has_peer_closed();
}

[[gnu::noinline]] void connection::hand_off_if_ready() {
  if (is_closing() || transport_.is_blocked() || !session_->is_between_requests()) return;
  const bool is_polling = get_wait_state() == wait_state::delivery;
  if (!is_polling) delivery_.restart(now());
  sample_delivery();
  if (!delivery_.is_delivered()) {
    if (!is_polling) get_owner().schedule_delivery_check(*this);
    return;
  }
  const std::string_view input =
      pending_input_ ? std::string_view{pending_input_->bytes}.substr(pending_input_->offset) : std::string_view{};
  if (!can_hand_off(input.size())) return;

  assert(get_server().tls == nullptr && get_output().empty());
  connection_history history{
      .idle_since = get_wait_start(), .has_sent_response = transport_.has_sent_response(), .input = std::string{input}};
  // Closing a descriptor does not remove it from the epoll set while another process holds the socket.
  if (epoll_interest_ != epoll_interest::none) {
    get_loop().get_poller().update_epoll(EPOLL_CTL_DEL, transport_.get_socket(), 0, registration_);
  }
  get_owner().begin_handoff({.accepted = {.socket = transport_.release_socket(), .peer = peer_address_},
                             .listener_id = get_server().listener_id,
                             .history = std::move(history)});
  close_socket();
}

}  // namespace lastcall
