#pragma once

// Handles to the user-defined metrics that `service` creates. A handle is thread-safe and copyable, and may outlive the
// service.

#include <map>
#include <memory>
#include <string>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming)
namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus
// NOLINTEND(readability-identifier-naming)

namespace lastcall {

/// Maps label names to values. Each distinct map creates a time series that is never freed, so take the values from a
/// small fixed set and never from a request.
using metric_labels = std::map<std::string, std::string>;

class counter {
 public:
  explicit counter(std::shared_ptr<prometheus::Counter> series) noexcept : series_{std::move(series)} {}
  /// Increases the counter by `amount`. Throws `std::invalid_argument` if `amount` is negative or NaN.
  void add(double amount = 1) const;

 private:
  std::shared_ptr<prometheus::Counter> series_;
};

class gauge {
 public:
  explicit gauge(std::shared_ptr<prometheus::Gauge> series) noexcept : series_{std::move(series)} {}
  /// Replaces the current value with `value`.
  void set(double value) const;
  /// Adds `change`, which may be negative, to the current value.
  void add(double change) const;

 private:
  std::shared_ptr<prometheus::Gauge> series_;
};

class histogram {
 public:
  explicit histogram(std::shared_ptr<prometheus::Histogram> series) noexcept : series_{std::move(series)} {}
  /// Counts `value` in its bucket and adds it to the sum.
  void observe(double value) const;

 private:
  std::shared_ptr<prometheus::Histogram> series_;
};

}  // namespace lastcall
