#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/service/settings.hpp>

#include "io/splice_pipe.hpp"
#include "proxy/descriptor_plan.hpp"
#include "proxy/gateway/forwarded_body.hpp"
#include "proxy/gateway/request_head.hpp"
#include "proxy/gateway/sticky_routing.hpp"
#include "proxy/upstream/upstream_router.hpp"

namespace lastcall::proxy {

/// The proxy's request handler. It forwards each request to a backend at most once.
class gateway {
 public:
  /// `options.threads` must be set, and `options.trusted_proxies` must be valid.
  gateway(const settings& options, proxy_settings proxy_options, log_sink log,
          std::function<void(const work_item&)> record_cut, const descriptor_plan& descriptors);

  /// Sends `downstream` to the app, and returns the app's response or an error response of the proxy.
  task<response> forward_request(request& downstream);

  /// Returns the router of `loop`. Call it only on that loop.
  [[nodiscard]] upstream_router& get_router(event_loop& loop) { return get_loop_state(loop).router; }

  /// Makes every request that fails from now on count as cut. It is thread-safe.
  void begin_stop() noexcept { context_.is_stopping = true; }
  /// Returns how many requests are waiting for a connection to the app. It is thread-safe.
  [[nodiscard]] std::size_t get_held_count() const noexcept { return context_.held_count; }

 private:
  struct alignas(64) loop_state {
    loop_state(proxy_context& context, event_loop& loop, const descriptor_plan& descriptors)
        : router{context, loop, descriptors.upstream_sockets_per_loop},
          file_quota{descriptors.temporary_files_per_loop} {}

    upstream_router router;
    http_client::descriptor_quota file_quota;
    splice_pipe kernel_pipe;
    std::string head_buffer;  ///< Each request reuses it, to avoid an allocation.
  };

  loop_state& get_loop_state(event_loop& loop);
  void send_request(upstream_lease& lease, forwarded_body& body, request_head_options options,
                    std::string& head_buffer);
  [[nodiscard]] peer_trust get_peer_trust(request& downstream) const;
  void warn_of_untrusted_field(std::string_view name);

  proxy_context context_;
  const descriptor_plan descriptors_;
  std::vector<std::optional<loop_state>> loop_states_;
  sticky_routing sticky_routing_;
  std::atomic<bool> has_warned_of_untrusted_field_{false};
};

}  // namespace lastcall::proxy
