#pragma once

// A subscription is a stream of server-sent events that has no end of its own. At last call the server ends it cleanly,
// and sends each client a reconnection delay. For a finite stream of events, see `event_stream`.

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <lastcall/http/event.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

class byte_pipe;

struct subscription_options {
  /// The interval between the comment lines that keep proxies from closing an idle stream. It must be greater than
  /// zero.
  duration heartbeat = std::chrono::seconds{15};
  /// The mean reconnection delay. At last call each client gets a random delay from 0.5 to 1.5 times this value.
  duration retry = std::chrono::seconds{1};
};

/// Broadcasts events to subscribers. Copies refer to the same topic, and all functions are thread-safe.
class topic {
 public:
  /// Stores the last `history` events for clients that reconnect.
  ///
  /// The stream of a subscriber with more than `max_behind_bytes` unsent is ended, so that it reconnects and resumes
  /// from the history without delaying the others. The same applies to the slowest subscribers when the total of unsent
  /// bytes exceeds `MAX_BUFFERED_BYTES`.
  explicit topic(std::size_t history = 0, std::size_t max_behind_bytes = std::size_t{4} << 20U);

  /// Queues `published` for every subscriber, and never waits for a client. Throws `std::invalid_argument` if its `id`
  /// or `type` contains a control character.
  void publish(const event& published) const;
  /// Returns the number of subscribers that are following this topic.
  [[nodiscard]] std::size_t subscribers() const;

 private:
  friend class subscriber;
  struct shared_state;
  std::shared_ptr<shared_state> state_;
};

/// One client of a subscription. Its handler is cancelled when the client disconnects, and at last call.
class subscriber {
 public:
  subscriber(std::shared_ptr<byte_pipe> pipe, std::string last_event_id_header, std::size_t max_buffered_bytes);

  /// Returns the id of the last event that the client received, from `Last-Event-ID`. It is empty on a first
  /// connection.
  [[nodiscard]] const std::string& last_event_id() const noexcept { return last_event_id_; }

  /// Sends `outgoing` to this client only, and waits while the client is slow to read. Throws as `topic::publish` does.
  [[nodiscard]] task<> send(const event& outgoing) const;

  /// Sends every event that is published to `source`, until the handler is cancelled. A client that reconnects first
  /// gets the history after its last event. It gets the whole history if that event is no longer stored or came from
  /// another process.
  [[nodiscard]] task<> follow(topic source) const;

 private:
  std::shared_ptr<byte_pipe> pipe_;
  std::string last_event_id_header_;  ///< It may end in a topic's cursor.
  std::string last_event_id_;
  std::size_t max_buffered_bytes_;
};

}  // namespace lastcall
