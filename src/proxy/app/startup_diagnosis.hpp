#pragma once

#include <sys/types.h>

#include <string>

#include <lastcall/core/log.hpp>
#include <lastcall/core/time.hpp>

#include "os/net/address.hpp"
#include "proxy/app/app_monitor.hpp"

namespace lastcall::proxy {

/// Determines why a starting app is not ready, and logs each reason once.
class startup_diagnosis {
 public:
  struct result {
    std::string reason;
    bool is_fatal = false;  ///< The app cannot become ready, so its start should fail now.
  };

  startup_diagnosis(pid_t group, const os::address& expected_address, time_point started_at, log_sink log);

  /// Returns the `reason` for a failed probe, extended with the app's address if it listens on an unexpected one.
  result diagnose_failure(const std::string& reason, probe_outcome outcome, time_point now);

 private:
  void log_once(log_level level, const std::string& reason);

  pid_t group_;
  os::address expected_address_;
  time_point started_at_;
  log_sink log_;
  time_point next_scan_at_;
  std::string mismatch_text_;
  int other_host_count_ = 0;
  std::string last_logged_reason_;
};

}  // namespace lastcall::proxy
