#include "service/admin/user_metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <stdexcept>

#include "http/message/syntax.hpp"

namespace lastcall {
namespace {

/// Finds or adds a time series. One invalid line makes Prometheus reject the whole page, so this validates the
/// arguments that prometheus-cpp does not.
template <class Series, class Builder, class... Arguments>
std::shared_ptr<Series> get_series(const std::shared_ptr<prometheus::Registry>& registry, Builder builder,
                                   const std::string& name, const std::string& help, const metric_labels& labels,
                                   const Arguments&... arguments) try {
  if (name.starts_with("lastcall_")) throw std::invalid_argument{"the name prefix lastcall_ is reserved"};
  if (!http::is_single_line(help) || help.contains('\\')) {
    throw std::invalid_argument{"help must be one line with no backslash"};
  }
  if (labels.contains("le")) throw std::invalid_argument{"the label le is reserved for histogram buckets"};
  return {registry, &builder.Name(name).Help(help).Register(*registry).Add(labels, arguments...)};
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument{std::format("metric {:?}: {}", name, error.what())};
}

}  // namespace

counter user_metrics::get_counter(const std::string& name, const std::string& help, const metric_labels& labels) {
  return counter{get_series<prometheus::Counter>(registry_, prometheus::BuildCounter(), name, help, labels)};
}

gauge user_metrics::get_gauge(const std::string& name, const std::string& help, const metric_labels& labels) {
  return gauge{get_series<prometheus::Gauge>(registry_, prometheus::BuildGauge(), name, help, labels)};
}

histogram user_metrics::get_histogram(const std::string& name, const std::string& help,
                                      const std::vector<double>& bounds, const metric_labels& labels) {
  if (!std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) ||
      std::ranges::adjacent_find(bounds, std::greater_equal{}) != bounds.end()) {
    throw std::invalid_argument{std::format("metric {:?}: bounds must be finite and strictly increasing", name)};
  }
  return histogram{
      get_series<prometheus::Histogram>(registry_, prometheus::BuildHistogram(), name, help, labels, bounds)};
}

void counter::add(double amount) const {
  if (std::isnan(amount) || amount < 0) {
    throw std::invalid_argument{std::format("a counter's amount must be at least 0, not {}", amount)};
  }
  series_->Increment(amount);
}

void gauge::set(double value) const {
  series_->Set(value);
}

void gauge::add(double change) const {
  series_->Increment(change);
}

void histogram::observe(double value) const {
  series_->Observe(value);
}

}  // namespace lastcall
