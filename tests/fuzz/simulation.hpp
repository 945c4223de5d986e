#pragma once

// Simulates one client connection to a real server over a socket pair. After each step of the client, the event loop
// runs until it is idle. The lifecycle uses a manual clock, so an input always gives the same result.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/report.hpp>

namespace lastcall::fuzz {

/// An event that interrupts the client's input.
enum class disruption_kind : std::uint8_t { none, stop, stop_then_cut, half_close, close };

/// How the client sends and reads, and what interrupts it.
struct client_behavior {
  /// Removes three bytes from `input`, and decodes them.
  static client_behavior consume_from(std::string_view& input);

  /// Returns true if the disruption can keep a response from reaching the client.
  [[nodiscard]] bool can_lose_responses() const {
    return disruption == disruption_kind::close || disruption == disruption_kind::stop_then_cut;
  }

  bool splits_input = false;
  bool reads_late = false;      ///< The client reads only when it has sent as much as it can.
  bool expires_timers = false;  ///< Every timer that is derived from the stop's deadline expires at once.
  disruption_kind disruption = disruption_kind::none;
  std::uint8_t split_seed = 0;
  std::uint8_t disruption_position = 0;  ///< From 0 (before the first chunk of input) to 255 (after the last).
};

/// A complete request that a handler received. The response has the index of this record in its `X-Call` header.
struct handler_call {
  std::string method;
  std::string stream_id;  ///< The value of the `X-Stream` header.
  std::string request_body;
  std::string request_dump;  ///< Everything that the handler could observe, followed by any WebSocket messages.
  std::string response_body;
  bool is_finite = true;  ///< False if the response is aborted after `response_body`, or never ends.
};

struct simulation_result {
  std::string output;  ///< The bytes that the client received.
  std::vector<handler_call> calls;
  report stop_report;
  bool closed_by_server = false;
  bool drain_outlived_client = false;  ///< True if a stop still had to wait after the client had disconnected.
  /// True if a handler responded without reading its upload, a stream was aborted, or the run took longer than one of
  /// the server's fixed timeouts.
  bool depends_on_timing = false;
};

/// Sends `bytes` to a new server, and stops it. Aborts unless the stop releases the connection and leaves no stuck
/// work.
simulation_result simulate_client(std::string_view bytes, const client_behavior& behavior);

}  // namespace lastcall::fuzz
