#pragma once

#include <chrono>

#include "client/connection.hpp"
#include "io/timer.hpp"
#include "os/net/peer_socket.hpp"
#include "proxy/upstream/backend.hpp"

namespace lastcall::proxy {

/// Finds the app process that serves one request, so that the crash of another process does not abort its response.
/// The search reads the app's descriptor tables, so it is made only for a request that lasts longer than 10 ms.
class origin_tracker {
 public:
  origin_tracker(backend& target, const http_client::connection& upstream, time_point sent_at)
      : backend_{target}, upstream_{upstream}, origin_{.sent_at = sent_at} {
    schedule_search();
  }
  origin_tracker(const origin_tracker&) = delete;
  origin_tracker& operator=(const origin_tracker&) = delete;
  ~origin_tracker() = default;

  /// Searches again after 10 ms. The process that accepted the connection may have passed it to a child since.
  void schedule_search() {
    timer_.repeat(upstream_.get_event_loop().get_io_context(), search_interval, [this] { search_owner(); });
  }
  [[nodiscard]] bool has_origin_crashed() const { return backend_.get_crash_detector().has_crashed(origin_); }

 private:
  static constexpr std::chrono::milliseconds search_interval{10};

  void search_owner() {
    crash_detector& detector = backend_.get_crash_detector();
    const auto inode = os::find_peer_inode(upstream_.get_socket(), backend_.get_address());
    // The connection may be waiting for a replacement worker, which must be found before it can crash.
    if (inode == 0U && !upstream_.get_framing().has_head) return detector.refresh(search_interval / 2);
    timer_.clear();
    if (inode.value_or(0) != 0) origin_.owner = detector.find_socket_owner(*inode);
  }

  backend& backend_;
  const http_client::connection& upstream_;
  crash_detector::request_origin origin_;
  timer timer_;
};

}  // namespace lastcall::proxy
