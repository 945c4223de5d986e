#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <lastcall/io/stream_closed.hpp>

#include "io/byte_pipe.hpp"
#include "proxy/gateway/forwarded_body.hpp"
#include "proxy/upstream/upstream_lease.hpp"

namespace lastcall::proxy {

/// Forwards the client's bytes on an upgraded connection to the app in the background, until it is destroyed.
class client_input_forwarder {
 public:
  /// Sends `transform(chunk)` for each chunk of `source`. At the end of `source`, it sends FIN and calls `on_end`.
  client_input_forwarder(upstream_lease& lease, std::shared_ptr<byte_pipe> source,
                         std::function<std::string(std::string)> transform, std::function<void()> on_end)
      : upstream_{lease.get_upstream()}, source_{std::move(source)} {
    upstream_->begin_tunnel();
    forward_pipe(source_, upstream_, std::move(transform),
                 [callback = std::move(on_end)](http_client::connection& upstream) {
                   upstream.shut_down_output();
                   callback();
                 });
  }
  client_input_forwarder(const client_input_forwarder&) = delete;
  client_input_forwarder& operator=(const client_input_forwarder&) = delete;
  ~client_input_forwarder() {
    upstream_->close();
    source_->fail(std::make_exception_ptr(stream_closed{}));
  }

  [[nodiscard]] bool has_pending_bytes() const { return source_->size() > 0 || upstream_->is_write_blocked(); }

 private:
  std::shared_ptr<http_client::connection> upstream_;
  std::shared_ptr<byte_pipe> source_;
};

}  // namespace lastcall::proxy
