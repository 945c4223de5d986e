#pragma once

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include <lastcall/core/time.hpp>

#include "http/sse/event_stream_tracker.hpp"

namespace lastcall::proxy {

/// Returns true if `path` matches one of `patterns`. A trailing `*` in a pattern matches any suffix.
inline bool is_subscription_path(std::span<const std::string> patterns, std::string_view path) noexcept {
  return std::ranges::any_of(patterns, [path](std::string_view pattern) {
    return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
  });
}

/// Decides whether an event stream is a subscription, which its client can resume, and where it may end.
class subscription_tracker {
 public:
  static constexpr std::chrono::minutes max_finite_stream_age{1};

  subscription_tracker(time_point opened_at, bool has_subscription_path) noexcept
      : opened_at_{opened_at}, has_subscription_path_{has_subscription_path} {}

  [[nodiscard]] bool is_subscription(time_point now) const noexcept {
    return has_subscription_path_ || events_.has_id() || now - opened_at_ > max_finite_stream_age;
  }

  /// Tracks `chunk`, the next bytes of the stream. If `is_close_requested` is set, the stream is a subscription and
  /// `chunk` contains an event boundary, it truncates `chunk` at the last boundary and returns true.
  bool try_end_stream(std::string& chunk, bool is_close_requested, time_point now) {
    const auto boundary = events_.consume(chunk);
    if (!is_close_requested || !boundary || !is_subscription(now)) return false;
    chunk.resize(*boundary);
    return true;
  }

 private:
  http::event_stream_tracker events_;
  time_point opened_at_;
  bool has_subscription_path_;
};

}  // namespace lastcall::proxy
