#include "supervisor/policy/release_monitor.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <utility>

namespace lastcall::cli {
namespace {

/// The minimum sample: fewer errors than this are never evidence.
constexpr std::uint64_t min_error_count = 10;
/// The test is repeated after every error, so the significance level is low enough for many thousands of tests.
constexpr double repeated_test_significance = 1e-7;
/// The significance level of the single test that ends a verification.
constexpr double final_test_significance = 1e-3;
/// A baseline with no error counts as at least this many responses, so that an idle service can be rolled back.
constexpr std::uint64_t min_clean_baseline_count = 200;
constexpr std::size_t max_error_checkpoints = 256;

/// It covers two runs of a readiness check at the default interval.
constexpr duration verification_timeout = std::chrono::milliseconds{2500};
/// An outage excuses errors only for this long, so that it cannot hide a bad release after it has ended.
constexpr duration outage_baseline_lifetime = std::chrono::seconds{10};

constexpr const char* shared_outage_reason = "has an outage that its predecessor shares";

}  // namespace

release_monitor::release_monitor(const response_history& history, time_point now)
    : baseline_{history.sum_since(time_point::min())} {
  const response_counts recent = history.sum_since(now - std::chrono::seconds{1});
  if (is_significantly_worse(recent, baseline_ - recent, final_test_significance)) {
    baseline_ = baseline_ - recent;
    use_outage_baseline(now, recent);
  }
}

release_monitor::phase release_monitor::update(time_point now, const generation_sample& candidate,
                                               const generation_sample& previous) {
  // The generations run their readiness checks at different times, so they also recover at different times.
  if (!previous.health_problem.empty()) shared_problem_ends_at_ = now + verification_timeout;
  if (phase_ == phase::rejected) return phase_;
  if (phase_ == phase::observing) {
    observe(now, candidate, previous);
  } else if (suspicion_ == suspicion::errors) {
    verify_errors(now, previous);
  } else if (suspicion_ == suspicion::health) {
    verify_health(now);
  } else {
    verify_stall(now, candidate, previous);
  }
  return phase_;
}

void release_monitor::observe(time_point now, const generation_sample& candidate, const generation_sample& previous) {
  if (!is_health_problem_shared(now)) {
    if (!candidate.health_problem.empty()) return begin_verification(now, suspicion::health, candidate.health_problem);
    if (candidate.is_stalled && !previous.is_stalled)
      return begin_verification(now, suspicion::stall, "does not respond");
  }
  if (outage_baseline_ && now >= outage_ends_at_) {
    outage_baseline_.reset();
    reset_totals();
  }
  const totals before = totals_;
  totals_.candidate += candidate.responses;
  totals_.previous += previous.responses;
  if (candidate.responses.errors == 0) return;
  error_checkpoints_.push_front(before);
  if (error_checkpoints_.size() > max_error_checkpoints) error_checkpoints_.pop_back();

  // Earlier successes must not hide a release that fails late, so the spans of the last 10, 20, 40... errors are
  // tested.
  std::uint64_t span_error_count = min_error_count;
  for (const totals start : error_checkpoints_) {
    const std::uint64_t error_count = totals_.candidate.errors - start.candidate.errors;
    if (error_count < span_error_count) continue;
    if (check_errors_since(start, now)) return;
    span_error_count = 2 * error_count;
  }
  check_errors_since({}, now);
}

bool release_monitor::check_errors_since(const totals& start, time_point now) {
  const response_counts sample = totals_.candidate - start.candidate;
  // With a canary, the old generation serves at the same time, and shows a shared outage directly.
  const response_counts concurrent = totals_.previous - start.previous;
  if (sample.errors < min_error_count) return false;
  if (concurrent.total >= min_error_count && !is_materially_worse(sample, concurrent)) return false;

  const response_counts observed = outage_baseline_.value_or(baseline_) + concurrent;
  response_counts reference = observed;
  if (reference.errors == 0) reference.total = std::max(reference.total, min_clean_baseline_count);
  if (!is_significantly_worse(sample, reference, repeated_test_significance)) return false;
  suspect_responses_ = sample;
  begin_verification(now, suspicion::errors,
                     std::format("responded with 5xx to {} of {} requests, against {} of {} for its predecessor",
                                 sample.errors, sample.total, observed.errors, observed.total));
  return true;
}

void release_monitor::begin_verification(time_point now, suspicion kind, std::string reason) {
  phase_ = phase::verifying;
  suspicion_ = kind;
  reason_ = std::move(reason);
  verification_ends_at_ = now + verification_timeout;
  reset_totals();
}

void release_monitor::resume_observation(std::string reason) {
  phase_ = phase::observing;
  reason_ = std::move(reason);
  reset_totals();
}

void release_monitor::verify_stall(time_point now, const generation_sample& candidate,
                                   const generation_sample& previous) {
  if (candidate.health_problem.empty()) {
    if (!candidate.is_stalled) resume_observation("responds again");
  } else if (candidate.is_stalled && !previous.is_stalled && !is_health_problem_shared(now)) {
    phase_ = phase::rejected;
    reason_ = candidate.health_problem;
  } else {
    begin_verification(now, suspicion::health, candidate.health_problem);
  }
}

void release_monitor::verify_health(time_point now) {
  if (is_health_problem_shared(now)) {
    resume_observation(shared_outage_reason);
  } else if (now >= verification_ends_at_) {
    phase_ = phase::rejected;
  }
}

void release_monitor::verify_errors(time_point now, const generation_sample& previous) {
  // A stalled predecessor must not win by the timeout, so the result waits until it responds or counts as hung.
  const bool may_be_hung = previous.is_stalled && previous.health_problem.empty();
  const bool has_timed_out = now >= verification_ends_at_ && !may_be_hung;
  totals_.previous += previous.responses;
  const response_counts control = totals_.previous;
  const auto is_worse = [&](double significance) {
    return is_significantly_worse(suspect_responses_, control, significance);
  };
  const bool may_be_rejected = control.errors == 0 || is_worse(final_test_significance);
  if (may_be_rejected && (has_timed_out || is_worse(repeated_test_significance))) {
    phase_ = phase::rejected;
  } else if (!may_be_rejected && (has_timed_out || control.errors >= min_error_count)) {
    use_outage_baseline(now, control);
    resume_observation(shared_outage_reason);
  }
}

void release_monitor::use_outage_baseline(time_point now, response_counts responses) {
  outage_baseline_ = responses;
  outage_ends_at_ = now + outage_baseline_lifetime;
}

void release_monitor::reset_totals() {
  totals_ = {};
  error_checkpoints_.clear();
}

}  // namespace lastcall::cli
