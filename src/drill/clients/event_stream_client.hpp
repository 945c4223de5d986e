#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "drill/clients/http1_client.hpp"

namespace lastcall::drill {

/// Reads an event stream. The stream counts as answered if its body is complete and ends between two events.
class event_stream_client final : public http1_client {
 public:
  event_stream_client(simulated_network& network, request_message request);

 private:
  /// The position in the stream. Unlike for `http::event_stream_tracker`, which looks for a point where an event can be
  /// inserted, an unterminated comment is between two events: a client that gets it has lost nothing.
  enum class parse_state : std::uint8_t { between_events, comment_between_events, line_in_event, line_start_in_event };

  void handle_body(std::string_view chunk) override;
  [[nodiscard]] std::optional<std::string> get_body_error() const override;
  static parse_state get_next_state(parse_state state, char character) noexcept;

  parse_state parse_state_ = parse_state::between_events;
};

}  // namespace lastcall::drill
