#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <utility>

#include "io/byte_pipe.hpp"
#include "io/timer.hpp"
#include "proxy/upstream/upstream_lease.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {

/// Cuts a stream that is due to close but cannot, because its client has stopped reading.
class stall_monitor {
 public:
  stall_monitor(upstream_lease& lease, const byte_pipe& response_pipe) : lease_{lease}, response_pipe_{response_pipe} {}

  void record_write() noexcept { ++write_count_; }

  /// Checks the client's progress every 2 s. Cuts the request if there was none and `is_close_due` returns true, and
  /// otherwise wakes the reader of the connection to the app.
  void start(std::function<bool()> is_close_due) {
    constexpr std::chrono::seconds period{2};
    previous_progress_ = get_progress();
    timer_.repeat(lease_->get_event_loop().get_io_context(), period, [this, should_cut = std::move(is_close_due)] {
      const std::optional<progress> current = get_progress();
      const bool is_stalled = current && current == previous_progress_;
      if (current) previous_progress_ = current;
      if (is_stalled && should_cut()) return lease_.cut_request("its client stopped reading a stream that must close");
      lease_->wake_reader();
    });
  }

 private:
  struct progress {
    std::size_t write_count = 0;
    std::size_t undelivered_bytes = 0;

    bool operator==(const progress&) const = default;
  };

  /// Returns nullopt if no output is waiting for the client.
  [[nodiscard]] std::optional<progress> get_progress() const {
    // The client's connection is guaranteed to exist only while the pipe is open.
    if (response_pipe_.get_status() != byte_pipe::status::open || response_pipe_.size() == 0) return std::nullopt;
    return progress{.write_count = write_count_,
                    .undelivered_bytes = forwarding::get_undelivered_bytes(lease_.get_downstream())};
  }

  upstream_lease& lease_;
  const byte_pipe& response_pipe_;
  timer timer_;
  std::size_t write_count_ = 0;
  std::optional<progress> previous_progress_;
};

}  // namespace lastcall::proxy
