#include "proxy/gateway/forwarded_response.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "http/message/field_lists.hpp"
#include "http/message/syntax.hpp"
#include "proxy/gateway/relay.hpp"
#include "proxy/gateway/subscription_tracker.hpp"
#include "proxy/tunnel/tunnel.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {
namespace {

enum class relay_kind : std::uint8_t { body, event_stream, opaque_tunnel, websocket_tunnel };

/// Owns the lease while the bytes after the response head are relayed.
class relay_producer final : public forwarding::body_producer {
 public:
  relay_producer(relay_kind kind, upstream_lease lease, std::string first_chunk, bool has_subscription_path,
                 splice_pipe& kernel_pipe)
      : lease_{std::move(lease)},
        kernel_pipe_{kernel_pipe},
        first_chunk_{std::move(first_chunk)},
        kind_{kind},
        has_subscription_path_{has_subscription_path} {}

  task<> produce_body(const std::shared_ptr<byte_pipe>& response_pipe) override {
    switch (kind_) {
      case relay_kind::body:
        return relay_response(lease_, *response_pipe, std::move(first_chunk_), &kernel_pipe_);
      case relay_kind::event_stream:
        return relay_event_stream(lease_, *response_pipe, std::move(first_chunk_), has_subscription_path_);
      case relay_kind::opaque_tunnel:
        return run_opaque_tunnel(lease_, response_pipe, std::move(first_chunk_));
      case relay_kind::websocket_tunnel:
        return run_websocket_tunnel(lease_, response_pipe, std::move(first_chunk_), !has_subscription_path_);
    }
    std::unreachable();
  }

 private:
  upstream_lease lease_;
  splice_pipe& kernel_pipe_;
  std::string first_chunk_;
  relay_kind kind_;
  bool has_subscription_path_;
};

/// The event boundaries of a compressed stream are not visible to the proxy.
bool is_uncompressed_event_stream(const response& head) {
  const std::string_view type = head.header("Content-Type").value_or("");
  return equal_ignoring_case(http::trim_whitespace(type.substr(0, type.find(';'))), "text/event-stream") &&
         equal_ignoring_case(head.header("Content-Encoding").value_or("identity"), "identity");
}

relay_kind select_relay_kind(const request& downstream, const response& head, bool has_length,
                             bool has_subscription_path) {
  if (head.status() == 101) {
    const bool is_websocket = http::list_contains(head.header("Upgrade").value_or(""), "websocket");
    return is_websocket ? relay_kind::websocket_tunnel : relay_kind::opaque_tunnel;
  }
  // `EventSource` sends only GET. Events in response to a POST, such as a model's tokens, cannot be resumed.
  const bool may_be_resumable = !has_length && (has_subscription_path || downstream.method() == "GET");
  return may_be_resumable && is_uncompressed_event_stream(head) ? relay_kind::event_stream : relay_kind::body;
}

}  // namespace

response make_forwarded_response(upstream_lease&& lease, response&& head, std::string&& body, bool is_upgrade,
                                 const proxy_settings& options, splice_pipe& kernel_pipe) {
  const request& downstream = lease.get_downstream();
  std::optional<std::uint64_t> length = lease->get_framing().length;
  if (head.status() == 101) {
    if (!is_upgrade) return lease.report_failure(http::invalid_response{"status 101 for a request with no upgrade"});
    if (!head.header("Upgrade")) head.set_header("Upgrade", downstream.header("Upgrade").value_or(""));
    length.reset();
  } else if (downstream.method() == "HEAD") {
    return forwarding::make_streamed_response(std::move(head), length, nullptr);
  } else if (lease->is_response_complete() && lease->get_parser().get_trailers().empty()) {
    head.body() = std::move(body);
    return std::move(head);
  }
  const bool has_subscription_path = is_subscription_path(options.subscription_paths, downstream.path());
  const relay_kind kind = select_relay_kind(downstream, head, length.has_value(), has_subscription_path);
  return forwarding::make_streamed_response(
      std::move(head), length,
      std::make_unique<relay_producer>(kind, std::move(lease), std::move(body), has_subscription_path, kernel_pipe));
}

}  // namespace lastcall::proxy
