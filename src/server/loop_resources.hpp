#pragma once

#include <functional>
#include <memory>

#include "http/http1/response_writer.hpp"
#include "io/block_cache.hpp"
#include "io/event_loop.hpp"
#include "io/object_pool.hpp"
#include "io/transport.hpp"
#include "server/server_context.hpp"

namespace lastcall {

class dispatcher;
struct http1_request;

/// The objects that the sessions of one server share on one event loop. They are shared so that a request allocates
/// nothing and an idle connection holds no buffer. Use them only on that loop.
class loop_resources {
 public:
  /// `server` and `loop` must outlive this object. `on_requests_ended` runs when the last request of a drain has ended.
  loop_resources(const server_context& server, event_loop& loop, std::function<void()> on_requests_ended);
  loop_resources(const loop_resources&) = delete;
  loop_resources& operator=(const loop_resources&) = delete;
  ~loop_resources();

  [[nodiscard]] const server_context& get_server() const noexcept { return server_; }
  [[nodiscard]] event_loop& get_loop() const noexcept { return loop_; }
  [[nodiscard]] dispatcher& get_dispatcher() const noexcept { return *dispatcher_; }
  [[nodiscard]] object_pool<http1_request>& get_http1_request_pool() noexcept { return http1_request_pool_; }
  [[nodiscard]] block_cache& get_block_cache() noexcept { return block_cache_; }
  [[nodiscard]] http::date_cache& get_date_cache() noexcept { return date_cache_; }
  [[nodiscard]] transport_buffers& get_buffers() noexcept { return buffers_; }

  /// Returns the loop's cached time, without reading the clock.
  [[nodiscard]] time_point now() const noexcept { return loop_.get_poller().now(); }
  /// Refreshes the loop's cached time, and returns it.
  time_point read_clock() noexcept { return loop_.get_poller().read_clock(); }

 private:
  const server_context& server_;
  event_loop& loop_;
  object_pool<http1_request> http1_request_pool_;
  block_cache block_cache_;
  std::unique_ptr<dispatcher> dispatcher_;
  http::date_cache date_cache_;
  alignas(64) transport_buffers buffers_;
};

}  // namespace lastcall
