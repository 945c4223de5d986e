#pragma once

#include <prometheus/metric_family.h>

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>

namespace lastcall {

/// The latest status document that `lastcall run` has sent, which `/status` and `/metrics` show. Thread-safe.
class supervisor_status {
 public:
  /// `document` is the output of `lastcall status --json`.
  void set_document(std::string_view document);

  /// Returns null if there is no supervisor, or if its document is not a JSON object.
  [[nodiscard]] boost::json::value get_document() const;
  /// Returns the series of the supervisor and its workers. A member that the document lacks gives no sample, so the
  /// supervisor may be of another version.
  [[nodiscard]] std::vector<prometheus::MetricFamily> collect() const;

 private:
  mutable std::mutex mutex_;
  std::string document_;
};

}  // namespace lastcall
