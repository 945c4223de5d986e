#pragma once

#include <prometheus/metric_family.h>

#include <vector>

namespace lastcall {

/// Returns the standard `process_*` series of this process. It omits those that the system does not provide.
std::vector<prometheus::MetricFamily> collect_process_metrics();

}  // namespace lastcall
