#pragma once

#include <prometheus/client_metric.h>

#include <utility>
#include <vector>

namespace lastcall {

using sample_labels = std::vector<prometheus::ClientMetric::Label>;

/// Returns a sample that is valid in both a counter and a gauge.
template <class Number>
prometheus::ClientMetric make_sample(Number number, sample_labels labels = {}) {
  const auto value = static_cast<double>(number);
  return {.label = std::move(labels), .counter = {value}, .gauge = {value}};
}

}  // namespace lastcall
