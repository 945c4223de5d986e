#pragma once

// The states of one instance, as the supervisor tracks them. An instance can exit in any state, and is then removed.
//
//                        standby ---.
//                          ^ |      |
//                          | v      v
//   starting -> ready -> serving -> retiring -> stopping -> killed
//                          ^ |
//                          | v
//                      unresponsive
//
// For each worker index, at most one instance is starting or ready, at most one is serving or unresponsive, and at most
// one is a standby.

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace lastcall::cli {

enum class instance_state : std::uint8_t {
  starting,      ///< Launched, and not ready yet.
  ready,         ///< It waits for the other workers of its generation to become ready.
  serving,       ///< It receives new requests.
  unresponsive,  ///< Its heartbeats have stopped. It is kept until a replacement is ready.
  standby,       ///< It keeps running during a rollback window, so that it can serve again.
  retiring,      ///< Replaced, and finishing its work within the retire timeout.
  stopping,      ///< Finishing its work within GRACE_MS.
  killed,        ///< Its deadline has passed, and it has been sent SIGKILL.
};

constexpr std::string_view get_state_name(instance_state state) {
  constexpr std::array<std::string_view, 8> names{"starting", "ready",    "serving",  "unresponsive",
                                                  "standby",  "retiring", "stopping", "killed"};
  return names.at(std::to_underlying(state));
}

inline constexpr auto instance_transitions = [] {
  using enum instance_state;
  return std::to_array<std::pair<instance_state, instance_state>>({
      {starting, ready},
      {starting, stopping},      // The start timed out or failed, or the service stops.
      {ready, serving},          // Its generation takes over, or its predecessor cannot serve.
      {ready, stopping},         // Another worker of its generation failed to start, or the service stops.
      {serving, unresponsive},   // No heartbeat for STUCK_LOOP_MS.
      {unresponsive, serving},   // A heartbeat arrives.
      {serving, standby},        // The other generation of a rollback window receives the requests.
      {standby, serving},        // The requests return to its generation.
      {serving, retiring},       // Its successor is ready, or it is rolled back.
      {standby, retiring},       // The rollback window has ended.
      {serving, stopping},       // The service stops, STOP_FIRST replaces it, or it sent STOPPING=1 without a request.
      {unresponsive, stopping},  // As from `serving`, or its successor is ready.
      {standby, stopping},       // The service stops, it hangs, or it sent STOPPING=1 without a request.
      {retiring, stopping},      // The service stops, MAX_RETIRING blocks a restart, or it is frozen.
      {retiring, killed},
      {stopping, killed},
  });
}();

/// Whether an instance takes new connections. It is independent of `instance_state`, because the program reports the
/// change some time after its stop signal. The only transition is from `accepting` to `stopped`.
enum class accept_state : std::uint8_t { accepting, stopped };

/// How an instance left `instance_state::starting`. It decides whether the instance can have lost requests.
enum class start_outcome : std::uint8_t {
  never_ready,  ///< It has not served yet, or its start failed.
  interrupted,  ///< The service's stop began first, so it may have served without having reported that.
  ready,
};

}  // namespace lastcall::cli
