#include "proxy/app/startup_diagnosis.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "os/net/listen_diagnosis.hpp"

namespace lastcall::proxy {
namespace {

constexpr duration listener_scan_interval = std::chrono::seconds{1};
/// A refused connection is not logged until the app has been starting for this long.
constexpr duration typical_start_duration = std::chrono::seconds{3};
/// The start fails after this many consecutive scans find the expected port on another address. One scan is not
/// enough, because an app may bind several addresses sequentially.
constexpr int other_host_scan_limit = 3;

}  // namespace

startup_diagnosis::startup_diagnosis(pid_t group, const os::address& expected_address, time_point started_at,
                                     log_sink log)
    : group_{group},
      expected_address_{expected_address},
      started_at_{started_at},
      log_{std::move(log)},
      next_scan_at_{started_at + listener_scan_interval} {}

startup_diagnosis::result startup_diagnosis::diagnose_failure(const std::string& reason, probe_outcome outcome,
                                                              time_point now) {
  if (outcome != probe_outcome::no_response) {
    log_once(log_level::info, reason);
    return {.reason = reason};
  }
  if (now >= next_scan_at_) {
    next_scan_at_ = now + listener_scan_interval;
    const auto mismatch = os::diagnose_listen_address(
        expected_address_, os::list_listening_sockets(os::list_group_with_descendants(group_)));
    mismatch_text_ =
        mismatch ? std::format("; the app listens on {}. {}", mismatch->actual.to_text(), mismatch->remedy) : "";
    const bool is_other_host = mismatch && mismatch->kind == os::listen_mismatch_kind::other_host;
    other_host_count_ = is_other_host ? other_host_count_ + 1 : 0;
  }
  if (!mismatch_text_.empty()) {
    log_once(log_level::warning, reason + mismatch_text_);
  } else if (now - started_at_ >= typical_start_duration) {
    log_once(log_level::info, reason);
  }
  return {.reason = reason + mismatch_text_, .is_fatal = other_host_count_ >= other_host_scan_limit};
}

void startup_diagnosis::log_once(log_level level, const std::string& reason) {
  if (reason == last_logged_reason_) return;
  last_logged_reason_ = reason;
  log_({.level = level, .message = "not ready yet: " + reason});
}

}  // namespace lastcall::proxy
