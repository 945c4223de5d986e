#pragma once

// Decides during a rollback window whether the new generation is worse than the old one. It performs no I/O.
//
// A standby receives no request, so an outage that begins after the takeover looks like a bad release. A suspicion
// therefore returns the requests to the old generation at once, and becomes a rollback only if that one does better.
//
//   observing <-> verifying -> rejected

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include <lastcall/core/time.hpp>

#include "supervisor/policy/error_rate.hpp"

namespace lastcall::cli {

/// What the workers of one generation have done since the previous sample.
struct generation_sample {
  response_counts responses;
  std::string health_problem;  ///< A phrase such as "was not ready (...)", or empty if every worker is healthy.
  bool is_stalled = false;     ///< A worker has been silent briefly. It may hang, or be busy with one slow request.
};

class release_monitor {
 public:
  enum class phase : std::uint8_t {
    observing,  ///< The new generation must receive the requests.
    verifying,  ///< The new generation is suspected, and the old one must receive the requests.
    rejected,   ///< The new generation must be rolled back.
  };

  /// `history` holds the old generation's responses up to `now`.
  release_monitor(const response_history& history, time_point now);

  /// Adds one sample of each generation, and returns the resulting phase.
  phase update(time_point now, const generation_sample& candidate, const generation_sample& previous);

  [[nodiscard]] phase get_phase() const noexcept { return phase_; }
  /// Returns why the phase last changed, as a phrase whose subject is the new generation.
  [[nodiscard]] const std::string& get_reason() const noexcept { return reason_; }
  /// Returns true if the old generation has just been unhealthy too, so that the new one's health is disregarded.
  [[nodiscard]] bool is_health_problem_shared(time_point now) const noexcept { return now < shared_problem_ends_at_; }

 private:
  enum class suspicion : std::uint8_t { errors, health, stall };

  /// The responses of both generations since the last `reset_totals`.
  struct totals {
    response_counts candidate;
    response_counts previous;
  };

  void observe(time_point now, const generation_sample& candidate, const generation_sample& previous);
  void verify_errors(time_point now, const generation_sample& previous);
  void verify_health(time_point now);
  void verify_stall(time_point now, const generation_sample& candidate, const generation_sample& previous);
  /// Begins the verification, and returns true, if the candidate's error rate after `start` is too high.
  bool check_errors_since(const totals& start, time_point now);
  void begin_verification(time_point now, suspicion kind, std::string reason);
  void resume_observation(std::string reason);
  void use_outage_baseline(time_point now, response_counts responses);
  void reset_totals();

  phase phase_ = phase::observing;
  response_counts baseline_;
  /// The old generation's responses during a shared outage. They replace `baseline_` until `outage_ends_at_`.
  std::optional<response_counts> outage_baseline_;
  time_point outage_ends_at_;
  time_point shared_problem_ends_at_ = time_point::min();

  totals totals_;
  std::deque<totals> error_checkpoints_;  ///< `totals_` before each recent sample with an error, newest first.

  std::string reason_;
  suspicion suspicion_ = suspicion::errors;
  response_counts suspect_responses_;  ///< The responses that caused `suspicion::errors`.
  time_point verification_ends_at_;
};

}  // namespace lastcall::cli
