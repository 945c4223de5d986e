#pragma once

#include <atomic>

#include "io/event_loop.hpp"
#include "io/timer.hpp"
#include "server/connection/connection_set.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// Reclaims memory on one event loop while buffers exceed MAX_BUFFERED_BYTES.
///
/// Backpressure and admission control keep memory bounded. This class only evicts clients that have stalled, so that
/// they cannot exclude other clients, and then returns freed memory to the kernel.
class memory_relief {
 public:
  /// The constructor does not access `connections`, which may be constructed later.
  memory_relief(const server_context& server, event_loop& loop, connection_set& connections) noexcept
      : server_{server}, loop_{loop}, connections_{connections} {}

  /// Makes the next check evict stalled clients. Thread-safe.
  void request_eviction();
  /// Starts the periodic check, which runs until the memory that is freed after the pressure has been returned.
  void on_memory_pressure();

 private:
  void check_memory();
  void evict_stalled_connections();
  void log_eviction(time_point now);

  const server_context& server_;
  event_loop& loop_;
  connection_set& connections_;
  timer check_timer_;
  time_point last_pressure_time_;
  time_point next_trim_time_;
  time_point next_warning_time_;
  std::atomic<bool> is_eviction_requested_{false};
};

}  // namespace lastcall
