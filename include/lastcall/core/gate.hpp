#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <lastcall/core/lifecycle.hpp>

namespace lastcall {

/// Admits the requests of a server that is not Lastcall's, and counts them for the report. It is thread-safe.
class gate {
 public:
  /// `service_lifecycle` must outlive the gate.
  explicit gate(const lifecycle& service_lifecycle);

  /// Registers one request as tracked work. Keep the holder while the handler runs: a stop waits for it, and its token
  /// is signalled at the cut.
  ///
  /// Returns nullopt until the service is ready, and from last call on, because steady traffic would otherwise never
  /// let the drain end. Respond with 503 in that case. `name` is logged, so pass the route pattern and never client
  /// input.
  [[nodiscard]] std::optional<work_tracker::holder> admit(std::string name);

 private:
  const lifecycle* lifecycle_;
  std::atomic<std::uint64_t> rejected_count_{0};
  std::shared_ptr<void> source_registration_;
};

}  // namespace lastcall
