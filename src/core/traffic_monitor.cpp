#include "core/traffic_monitor.hpp"

#include <algorithm>
#include <ranges>

namespace lastcall {
namespace {

/// Traffic has ended after a silence of this many times the longest recent gap between two requests.
constexpr int quiet_gap_factor = 3;
constexpr std::chrono::seconds min_quiet_time{2};
/// Until requests have been observed for this long, their gaps are unknown, and it is also the minimum silence.
constexpr std::chrono::seconds min_observation_time{5};

/// The number of failed checks after which a load balancer is assumed to have removed the service. It is the default
/// of HAProxy, and at least that of the balancers of AWS, Google Cloud and Azure.
constexpr int removal_failure_count = 3;
/// The time allowed for a balancer to act on its last failed check.
constexpr std::chrono::milliseconds removal_delay{500};
constexpr std::size_t max_checker_count = 64;

}  // namespace

void traffic_monitor::record_arrival(time_point now) noexcept {
  // The cached clocks of the event loops differ slightly, and the time must never move back.
  time_point previous = last_arrival_.load(std::memory_order_relaxed);
  while (previous < now && !last_arrival_.compare_exchange_weak(previous, now, std::memory_order_relaxed)) {
  }
  if (previous == no_arrival) {
    first_arrival_.store(now, std::memory_order_relaxed);
  } else {
    longest_gap_.record(now, now - previous);
  }
}

void traffic_monitor::record_duration(time_point now, duration elapsed) noexcept {
  // No lame duck is short enough for a request that exceeds the whole drain, such as a long download.
  if (elapsed < drain_time_) longest_duration_.record(now, elapsed);
}

void traffic_monitor::record_readiness_check(const std::string& checker, time_point now, bool has_passed) {
  const std::scoped_lock lock{mutex_};
  const auto [entry, is_new] = checkers_.try_emplace(checker);
  checker_history& history = entry->second;
  if (!is_new) {
    const duration gap = now - history.last_check;
    // The first gap counts as regular, because a service may be stopped before its third check.
    const bool is_regular = history.last_gap == duration::zero() || std::chrono::abs(gap - history.last_gap) <= gap / 4;
    history.interval = is_regular ? gap : duration::zero();
    history.last_gap = gap;
  }
  history.last_check = now;
  if (has_passed || history.failure_count < removal_failure_count) {
    history.failure_count = has_passed ? 0 : history.failure_count + 1;
    history.removal_time = now + (removal_failure_count - history.failure_count) * history.interval + removal_delay;
  }
  if (checkers_.size() <= max_checker_count) return;
  checkers_.erase(std::ranges::min_element(checkers_, {}, [](const auto& pair) { return pair.second.last_check; }));
}

std::optional<time_point> traffic_monitor::get_last_arrival() const noexcept {
  const time_point last = last_arrival_.load(std::memory_order_relaxed);
  return last == no_arrival ? std::nullopt : std::optional{last};
}

time_point traffic_monitor::get_arrivals_end() const noexcept {
  const auto last = get_last_arrival();
  if (!last) return time_point::min();
  const bool are_gaps_known = first_arrival_.load(std::memory_order_relaxed) <= *last - min_observation_time;
  // The gaps are those before the last request, so the window must not move on during the silence after it.
  const duration longest_gap = longest_gap_.get(*last);
  return *last +
         std::max<duration>(quiet_gap_factor * longest_gap, are_gaps_known ? min_quiet_time : min_observation_time);
}

time_point traffic_monitor::get_traffic_end(time_point now) const {
  time_point end = get_arrivals_end();
  const std::scoped_lock lock{mutex_};
  for (const checker_history& history : checkers_ | std::views::values) {
    const bool is_checking = now <= history.last_check + 2 * history.interval;
    if (is_checking) end = std::max(end, history.removal_time);
  }
  return end;
}

duration traffic_monitor::get_drain_reserve(time_point now) const noexcept {
  return longest_duration_.get(now) * 5 / 4 + std::chrono::seconds{1};
}

}  // namespace lastcall
