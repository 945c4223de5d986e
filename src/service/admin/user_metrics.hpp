#pragma once

#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

#include <memory>
#include <string>
#include <vector>

#include <lastcall/service/metrics.hpp>

namespace lastcall {

/// The registry of a service's user-defined metrics. Thread-safe. The getters add a series on the first call.
class user_metrics {
 public:
  counter get_counter(const std::string& name, const std::string& help, const metric_labels& labels);
  gauge get_gauge(const std::string& name, const std::string& help, const metric_labels& labels);
  histogram get_histogram(const std::string& name, const std::string& help, const std::vector<double>& bounds,
                          const metric_labels& labels);

  [[nodiscard]] std::vector<prometheus::MetricFamily> collect() const { return registry_->Collect(); }

 private:
  std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
};

}  // namespace lastcall
