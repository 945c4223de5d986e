#pragma once

#include <lastcall/core/scheduler.hpp>

#include "os/descriptor.hpp"
#include "proxy/app/app_monitor.hpp"

namespace lastcall::proxy {

/// Sends probes on a dedicated thread. The destructor cancels the probe in flight, so a frozen app cannot block it.
class probe_worker {
 public:
  /// Results are posted to `result_scheduler`.
  explicit probe_worker(scheduler& result_scheduler);
  probe_worker(const probe_worker&) = delete;
  probe_worker& operator=(const probe_worker&) = delete;
  ~probe_worker();

  /// Queues a probe of `target`, with a timeout of 5 s.
  void send_probe(http_client::probe_target target, probe_callback on_result);

 private:
  scheduler& result_scheduler_;
  os::descriptor cancel_event_;
  thread_scheduler thread_;
};

}  // namespace lastcall::proxy
