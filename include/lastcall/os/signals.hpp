#pragma once

#include <cstdint>
#include <memory>

#include <lastcall/core/lifecycle.hpp>

namespace lastcall::os {

enum class signal_scope : std::uint8_t {
  stop_only,  ///< Handles only SIGTERM and SIGINT.
  /// In addition, SIGQUIT and SIGHUP act as SIGTERM, and every other terminating signal that is not a crash is logged
  /// and ignored. This leaves out a signal that is blocked or whose disposition is not the default, and it is
  /// permanent.
  whole_process,
};

/// Forwards stop signals to a lifecycle while it exists. SIGTERM requests a stop, and SIGINT requests one with no lame
/// duck. A second SIGINT, 500 ms or more after the first, forces the cut. Other repeated signals have no effect. A
/// signal from `lastcall run` also carries the stop's `succession`.
///
/// The destructor restores the previous handlers, unless a signal was received, because a duplicate may still arrive.
class stop_signals {
 public:
  /// `target` must outlive this object. Throws `std::logic_error` if another instance exists.
  explicit stop_signals(lifecycle& target, signal_scope scope = signal_scope::stop_only);
  stop_signals(const stop_signals&) = delete;
  stop_signals& operator=(const stop_signals&) = delete;
  ~stop_signals();

 private:
  struct forwarding_thread;
  std::unique_ptr<forwarding_thread> forwarding_thread_;
};

}  // namespace lastcall::os
