#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <lastcall/core/time.hpp>

namespace lastcall::proxy {

/// Infers from the timing of a WebSocket's messages whether the app is still replying to its client. The protocol does
/// not say, so a reply is the app's messages from a client's message until a pause.
class reply_tracker {
 public:
  static constexpr std::chrono::seconds first_message_timeout{3};
  static constexpr std::chrono::seconds next_message_timeout{1};
  /// App messages that continue for longer than this after the client's last message are a feed, not a reply.
  static constexpr std::chrono::seconds max_reply_duration{60};

  void record_client_message(time_point now) noexcept {
    if (now >= reply_end_) pending_message_count_ = 0;
    ++pending_message_count_;
    last_sender_ = sender::client;
    if (close_state_ != close_state::not_requested) {
      ++client_count_since_close_request_;
      close_state_ =
          close_state_ == close_state::requested ? close_state::client_sent_once : close_state::client_sent_repeatedly;
    }
    client_message_at_ = now;
    reply_end_ = now + first_message_timeout;
  }

  void record_app_message(time_point now) noexcept {
    if (last_sender_ == sender::client) last_sender_ = sender::app;
    if (close_state_ != close_state::not_requested) ++app_count_since_close_request_;
    if (now >= reply_end_) return;
    if (pending_message_count_ > 0) {
      --pending_message_count_;
    } else {
      has_multi_message_replies_ = true;
    }
    reply_end_ = std::max(pending_message_count_ > 0 ? reply_end_ : now, get_next_message_deadline(now));
  }

  /// Records that the time from `start` to `end` was not a pause, because a message was incomplete or the client was
  /// not reading.
  void record_transfer(time_point start, time_point end) noexcept {
    if (start < reply_end_) reply_end_ = std::max(reply_end_, get_next_message_deadline(end));
  }

  void record_close_request() noexcept { close_state_ = std::max(close_state_, close_state::requested); }

  /// Returns the earliest time at which a close interrupts no reply. Each new message can change it.
  [[nodiscard]] time_point get_reply_end() const noexcept {
    // A client that sends continuously leaves no pause. If each message gets exactly one reply, no pause is needed.
    const bool is_balanced = pending_message_count_ == 0 && !has_multi_message_replies_;
    return close_state_ == close_state::client_sent_repeatedly && is_balanced ? time_point::min() : reply_end_;
  }

  /// Returns true if the client is still sending, and the app sends no more than one reply to each message.
  [[nodiscard]] bool is_client_main_sender(time_point now) const noexcept {
    return client_count_since_close_request_ > 0 && now < client_message_at_ + next_message_timeout &&
           app_count_since_close_request_ <= client_count_since_close_request_ + 1;
  }

  [[nodiscard]] bool has_app_sent_since_close_request() const noexcept { return app_count_since_close_request_ > 0; }

  /// Returns for how long an app may be silent instead of replying to a close frame. An app that is computing a reply
  /// may not read until it has finished.
  [[nodiscard]] duration get_close_reply_timeout() const noexcept {
    if (last_sender_ == sender::client) return duration::max();
    return last_sender_ == sender::app ? first_message_timeout : next_message_timeout;
  }

 private:
  /// It is `none` until the client's first message.
  enum class sender : std::uint8_t { none, client, app };
  /// The states follow in this order: a close request starts the sequence, and each client message advances it.
  enum class close_state : std::uint8_t { not_requested, requested, client_sent_once, client_sent_repeatedly };

  [[nodiscard]] time_point get_next_message_deadline(time_point now) const noexcept {
    return std::min(now + next_message_timeout, client_message_at_ + max_reply_duration);
  }

  time_point client_message_at_;
  time_point reply_end_ = time_point::min();
  std::uint64_t pending_message_count_ = 0;  ///< The client messages that have no reply yet.
  std::uint64_t client_count_since_close_request_ = 0;
  std::uint64_t app_count_since_close_request_ = 0;
  sender last_sender_ = sender::none;
  close_state close_state_ = close_state::not_requested;
  bool has_multi_message_replies_ = false;
};

}  // namespace lastcall::proxy
