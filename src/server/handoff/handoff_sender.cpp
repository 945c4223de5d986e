#include "server/handoff/handoff_sender.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <new>
#include <span>
#include <string>
#include <utility>

#include "server/handoff/handoff_protocol.hpp"

namespace lastcall {
namespace {

/// A request on an offered connection waits at most this long for a successor that does not respond.
constexpr std::chrono::seconds acknowledgement_timeout{2};
/// The timeout is polled, because the deadline of the stop can move while an offer is outstanding.
constexpr std::chrono::milliseconds acknowledgement_poll_interval{50};
constexpr std::chrono::milliseconds next_successor_timeout{250};

void return_connection(connection_set& origin, transferred_connection returned) {
  origin.adopt_socket(std::move(returned.accepted), std::move(returned.history));
  origin.finish_handoff();
}

}  // namespace

handoff_sender::handoff_sender(const server_context& server, event_loop& loop, shard_set& shards)
    : server_{server}, loop_{loop}, shards_{shards}, registration_{loop.get_poller().register_watcher(*this)} {}

void handoff_sender::connect(os::descriptor channel) {
  assert(loop_.is_current());
  if (server_.get_phase() >= phase::cut) return disconnect();
  close_channel();
  channel_ = std::move(channel);
  state_ = sender_state::connected;
  const handoff_protocol::greeting greeting{.connection_count = shards_.count_connections(),
                                            .intervals = server_.reuse_intervals->get_snapshot()};
  const bool is_open = loop_.get_poller().update_epoll(EPOLL_CTL_ADD, channel_.get(), EPOLLIN, registration_) &&
                       handoff_protocol::send_greeting(channel_.get(), greeting);
  server_.handoff->has_successor = true;
  shards_.apply_handoff_state();
  if (!is_open) return await_successor();
  send_offer();
}

void handoff_sender::disconnect() {
  assert(loop_.is_current());
  close_channel();
  state_ = sender_state::disconnected;
  server_.handoff->has_successor = false;
  shards_.apply_handoff_state();
  for (; !queue_.empty(); queue_.pop_front()) {
    return_connection(*queue_.front().origin, std::move(queue_.front().connection));
  }
}

void handoff_sender::submit(connection_set& origin, transferred_connection leaving) {
  assert(loop_.is_current());
  if (state_ == sender_state::disconnected) return return_connection(origin, std::move(leaving));
  try {
    queue_.emplace_back();
  } catch (const std::bad_alloc&) {
    disconnect();
    return return_connection(origin, std::move(leaving));
  }
  queue_.back() = {.origin = &origin, .connection = std::move(leaving)};
  // The wakeup follows the submissions that are already posted, so that they share an offer.
  if (state_ == sender_state::connected) loop_.get_poller().post_wakeup_once(registration_);
}

void handoff_sender::on_events(std::uint32_t events) {
  if (events != 0 && channel_) read_acknowledgement();
  send_offer();
}

void handoff_sender::send_offer() {
  if (state_ != sender_state::connected || queue_.empty()) return;
  std::array<const transferred_connection*, os::max_descriptors_per_message> offered{};
  std::size_t count = 0;
  for (std::size_t input_size = 0; count < std::min(queue_.size(), offered.size()); ++count) {
    input_size += queue_[count].connection.history.input.size();
    if (input_size > handoff_protocol::max_offer_input_size) break;
    offered[count] = &queue_[count].connection;
  }
  assert(count > 0);
  if (!handoff_protocol::send_offer(channel_.get(), std::span{offered}.first(count))) return await_successor();
  state_ = sender_state::awaiting_acknowledgement;
  offered_count_ = count;
  offer_time_ = clock::now();
  timer_.repeat(loop_.get_io_context(), acknowledgement_poll_interval, [this] { check_acknowledgement_timeout(); });
}

void handoff_sender::read_acknowledgement() {
  const auto accepted_count = handoff_protocol::receive_acknowledgement(channel_.get());
  if (!accepted_count) {
    if (accepted_count.error() == handoff_protocol::receive_error::closed) await_successor();
    return;
  }
  const bool is_partial = *accepted_count < offered_count_;
  complete_offer(*accepted_count);
  state_ = sender_state::connected;
  if (is_partial) fall_back("it is at its connection limit, or does not serve the listener in cleartext");
}

void handoff_sender::check_acknowledgement_timeout() {
  // This loop may have been too busy to read an acknowledgement that arrived in time.
  read_acknowledgement();
  if (state_ != sender_state::awaiting_acknowledgement) return send_offer();
  // Half of the time until the cut is reserved for the ordinary drain.
  const duration timeout =
      std::min<duration>(acknowledgement_timeout, (server_.lifecycle.get_stop_plan().cut_at - offer_time_) / 2);
  if (clock::now() - offer_time_ >= timeout) fall_back("it does not respond");
}

void handoff_sender::complete_offer(std::size_t accepted_count) {
  timer_.clear();
  const std::size_t released_count = std::min(accepted_count, std::exchange(offered_count_, 0));
  sent_count_ += released_count;
  for (std::size_t index = 0; index < released_count; ++index) {
    queue_.front().origin->finish_handoff();
    queue_.pop_front();
  }
}

void handoff_sender::close_channel() {
  timer_.clear();
  if (!channel_) return;
  ::shutdown(channel_.get(), SHUT_RD);
  if (offered_count_ > 0) server_.handoff->has_withdrawn_offer = true;
  complete_offer(handoff_protocol::receive_acknowledgement(channel_.get()).value_or(0));
  loop_.get_poller().update_epoll(EPOLL_CTL_DEL, channel_.get(), 0, registration_);
  channel_ = {};
}

void handoff_sender::await_successor() {
  close_channel();
  state_ = sender_state::awaiting_successor;
  const time_point now = clock::now();
  const duration timeout =
      std::min<duration>(next_successor_timeout, (server_.lifecycle.get_stop_plan().cut_at - now) / 4);
  timer_.set(loop_.get_io_context(), now + timeout, [this] { fall_back("it has exited or is stopping"); });
}

void handoff_sender::fall_back(std::string_view reason) {
  const std::size_t remaining_count = shards_.count_connections();
  disconnect();
  if (remaining_count == 0) return;
  server_.lifecycle.log({.message = "the successor takes no more connections; draining the rest",
                         .fields = {{"reason", std::string{reason}}, {"connections", remaining_count}}});
}

}  // namespace lastcall
