#pragma once

#include <algorithm>
#include <cstddef>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// Limits the queue delay of a pool's requests once that delay wastes work.
///
/// A long queue is harmless while clients wait for it, as in a burst or with a fixed number of busy clients. Goodput
/// collapses when the delay approaches their timeout, because each handler then starts for a client that disconnects
/// before the response. So there is no limit until several recent handlers have ended that way. Their queue delay
/// estimates the timeout, and the limit is half of it. It is lifted again when the overload ends, and periodically, in
/// case the clients have changed. This class is not thread-safe.
class overload_controller {
 public:
  struct completed_request {
    duration queue_delay{};
    duration service_time{};
    bool was_abandoned = false;  ///< It timed out, or its client disconnected, while the handler ran.
  };

  explicit overload_controller(std::size_t thread_count) noexcept : thread_count_{static_cast<double>(thread_count)} {}

  /// Returns false if a request that arrives behind `waiting_count` others is expected to exceed the limit.
  [[nodiscard]] bool try_admit(std::size_t waiting_count, time_point now) noexcept {
    if (delay_limit_ == no_limit) return true;
    if (now - last_overload_ > std::max<seconds>(recovery_time, 4 * (delay_limit_ + mean_service_time_))) {
      delay_limit_ = no_limit;
      return true;
    }
    if (mean_service_time_ * static_cast<double>(waiting_count) / thread_count_ <= delay_limit_) return true;
    last_overload_ = now;
    return false;
  }

  /// Returns true if an admitted request has waited too long to be started. This clears the queue that had built up
  /// before the limit was set. The margin keeps it from rejecting requests that `try_admit` estimated correctly.
  [[nodiscard]] bool is_expired(duration queue_delay) const noexcept { return queue_delay > 1.5 * delay_limit_; }

  void record_completion(const completed_request& request, time_point now) noexcept {
    sample_count_ = std::min(sample_count_ + 1, window_size);
    mean_service_time_ += (request.service_time - mean_service_time_) / sample_count_;
    // Without a significant wait, a shorter queue would not have saved the request.
    const bool is_wasted = request.was_abandoned && request.queue_delay > min_queue_delay &&
                           request.queue_delay > request.service_time / 8;
    waste_ratio_ += ((is_wasted ? 1 : 0) - waste_ratio_) / window_size;
    if (is_wasted && waste_ratio_ > max_waste_ratio) {
      delay_limit_ = std::min<seconds>(delay_limit_, request.queue_delay / 2);
      last_overload_ = now;
      waste_ratio_ = 0;
      // Setting the limit again wastes about one job per thread and the evidence, so this period costs about 1%.
      completions_until_reset_ = 100 * (thread_count_ + (window_size * max_waste_ratio));
    } else if (--completions_until_reset_ <= 0) {
      delay_limit_ = no_limit;
    }
  }

 private:
  using seconds = std::chrono::duration<double>;

  static constexpr seconds no_limit = seconds::max() / 2;
  static constexpr seconds recovery_time{1};
  static constexpr duration min_queue_delay = std::chrono::milliseconds{10};
  static constexpr double window_size = 32;  ///< The length of the moving averages, in requests.
  static constexpr double max_waste_ratio = 0.125;

  double thread_count_;
  seconds delay_limit_ = no_limit;
  seconds mean_service_time_{};
  double sample_count_ = 0;
  double waste_ratio_ = 0;
  double completions_until_reset_ = 0;
  time_point last_overload_;
};

}  // namespace lastcall
