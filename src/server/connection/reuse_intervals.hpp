#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// The intervals that HTTP/1 clients have left between a response and their next request on the same connection.
///
/// HTTP/1 cannot announce the close of an idle connection, so a request can cross that close. A drain avoids this by
/// keeping an idle connection open until its client has sent again, or is unlikely to. Thread-safe.
class reuse_intervals {
 public:
  /// The idle grace if no interval of at least `bucket_width` has been observed.
  static constexpr std::chrono::milliseconds default_idle_grace{500};
  static constexpr std::size_t bucket_count = 300;

  /// The observations in a form that another process on this host can merge.
  using snapshot = std::array<time_point, bucket_count>;

  void record(duration interval, time_point now) noexcept {
    if (interval >= bucket_width) record_in_bucket(interval, now);
  }

  /// Returns how long a connection must have been idle before a drain closes it. An interval above `max_interval` is
  /// ignored, because the drain could not wait for its end.
  [[nodiscard]] duration get_idle_grace(duration max_interval, time_point now) const noexcept;

  [[nodiscard]] snapshot get_snapshot() const noexcept;
  /// Adds the observations of a predecessor, whose clients this process now serves.
  void merge(const snapshot& observations) noexcept;

 private:
  static constexpr std::chrono::milliseconds bucket_width{100};

  void record_in_bucket(duration interval, time_point now) noexcept;

  /// Each element covers one `bucket_width`, up to 30 s, and holds the time at which its latest sample expires.
  std::array<std::atomic<time_point>, bucket_count> expiry_times_{};
};

}  // namespace lastcall
