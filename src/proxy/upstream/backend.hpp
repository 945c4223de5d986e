#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "os/net/address.hpp"
#include "proxy/upstream/crash_detector.hpp"

namespace lastcall::proxy {

/// The address and counters of one worker of the app. The supervisor and the proxy's event loops share it, and all of
/// its functions are thread-safe.
class backend {
 public:
  enum class counter : std::uint8_t { requests, active, streams, responses, completed, errors };

  /// A worker's replacement must have the same `worker_index`, because sticky clients are mapped to indexes.
  backend(std::int64_t generation_number, const os::address& address, std::size_t worker_index = 0)
      : generation_{generation_number}, worker_index_{worker_index}, address_{address} {}

  [[nodiscard]] std::int64_t get_generation() const noexcept { return generation_; }
  [[nodiscard]] std::size_t get_worker_index() const noexcept { return worker_index_; }
  [[nodiscard]] const os::address& get_address() const noexcept { return address_; }

  /// Returns how often a request was assigned to this backend, even if connecting then failed. It never decreases.
  [[nodiscard]] std::uint64_t get_request_count() const noexcept { return sum_counter(counter::requests); }
  /// Returns how many requests are in progress, including the streams.
  [[nodiscard]] std::uint64_t get_active_count() const noexcept { return sum_counter(counter::active); }
  /// Returns how many WebSockets and event streams are open.
  [[nodiscard]] std::uint64_t get_stream_count() const noexcept { return sum_counter(counter::streams); }
  /// Returns how many response heads this backend has sent, with any status. It never decreases.
  [[nodiscard]] std::uint64_t get_response_count() const noexcept { return sum_counter(counter::responses); }
  /// Returns how many requests received a response head or failed without one. It never decreases.
  [[nodiscard]] std::uint64_t get_completed_count() const noexcept { return sum_counter(counter::completed); }
  /// Returns how many of those had a 5xx status, including the proxy's own 502, or an aborted body. It never exceeds a
  /// later result of `get_completed_count`.
  [[nodiscard]] std::uint64_t get_error_count() const noexcept { return sum_counter(counter::errors); }

  void increment(counter name, std::size_t loop_index) noexcept { get_slot(name, loop_index).fetch_add(1); }
  /// Reverses an `increment` that had the same arguments.
  void decrement(counter name, std::size_t loop_index) noexcept { get_slot(name, loop_index).fetch_sub(1); }
  void record_request(std::size_t loop_index) noexcept { increment(counter::requests, loop_index); }
  void record_response(std::size_t loop_index) noexcept {
    increment(counter::responses, loop_index);
    increment(counter::completed, loop_index);
  }

  /// Returns how many requests and WebSocket messages were lost while this backend was retiring or the proxy was
  /// stopping.
  [[nodiscard]] std::uint64_t get_cut_count() const noexcept { return cut_count_; }
  void record_cut(std::uint64_t count = 1) noexcept { cut_count_ += count; }

  /// Watches `servers` and their descendants for crashes. Call it when the app is ready, and then every second.
  void watch_processes(std::span<const pid_t> servers) { crash_detector_.watch_processes(servers); }
  [[nodiscard]] crash_detector& get_crash_detector() noexcept { return crash_detector_; }

 private:
  /// Each instance has its own cache line, so that event loops do not contend.
  struct alignas(64) loop_counters {
    std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(counter::errors) + 1> values{};
  };

  [[nodiscard]] std::atomic<std::uint64_t>& get_slot(counter name, std::size_t loop_index) noexcept {
    return counters_[loop_index % counters_.size()].values[static_cast<std::size_t>(name)];
  }
  [[nodiscard]] std::uint64_t sum_counter(counter name) const noexcept {
    std::uint64_t total = 0;
    for (const loop_counters& slot : counters_) total += slot.values[static_cast<std::size_t>(name)].load();
    return total;
  }

  std::int64_t generation_;
  std::size_t worker_index_;
  os::address address_;
  std::atomic<std::uint64_t> cut_count_{0};
  crash_detector crash_detector_;
  std::array<loop_counters, 16> counters_;
};

}  // namespace lastcall::proxy
