#pragma once

// The states of a proxied app and their transitions. The app's process group can become empty in any state.

#include <array>
#include <cstdint>
#include <utility>

namespace lastcall::proxy {

enum class app_state : std::uint8_t {
  starting,   ///< The app is being probed, and receives no request.
  serving,    ///< The proxy sends new requests to the app.
  draining,   ///< The app must stop, but still has requests. During a stop, it receives new ones until last call.
  idle,       ///< The app's last request has ended, and STOP_DELAY is running.
  cutting,    ///< The drain has timed out, and the proxy is aborting the app's requests.
  signalled,  ///< The app has been sent its stop signal.
  killed,     ///< The app has been sent SIGKILL at its deadline.
  exited,     ///< The process group is empty, and the proxy is still counting the cut requests.
};

inline constexpr auto app_transitions = [] {
  using enum app_state;
  return std::to_array<std::pair<app_state, app_state>>({
      {starting, serving},
      {starting, signalled},
      {serving, draining},
      {draining, idle},
      {draining, cutting},
      {idle, signalled},
      {cutting, signalled},
      {draining, killed},
      {idle, killed},
      {cutting, killed},
      {signalled, killed},
      {draining, exited},
      {idle, exited},
      {cutting, exited},
      {signalled, exited},
      {killed, exited},
  });
}();

}  // namespace lastcall::proxy
