#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include <lastcall/client/options.hpp>
#include <lastcall/core/work.hpp>

#include "client/call/url.hpp"
#include "client/tls_client_context.hpp"
#include "io/memory_budget.hpp"

namespace lastcall::http_client {

/// What a client needs from the service that owns it. The functions are thread-safe.
struct client_host {
  std::shared_ptr<memory_budget> memory;
  /// Returns true if a stop has cut the owner of a call that began at `started_at`, on a route with `drain_budget`.
  std::function<bool(time_point started_at, duration drain_budget)> is_cut;
  std::function<void(const work_item&)> record_cut;
};

/// The validated settings that all event loops of one client share. Thread-safe.
class client_config {
 public:
  /// Throws `std::invalid_argument` if `base_url` or `options` is invalid.
  client_config(std::string_view base_url, client_options options);

  [[nodiscard]] const client_options& get_options() const noexcept { return options_; }
  /// Returns the base URL, whose `server` is unset if the client has none.
  [[nodiscard]] const parsed_url& get_base_url() const noexcept { return base_url_; }

  /// Returns true if the settings imply TLS. Other clients need it only after a redirect, so they load it on demand.
  [[nodiscard]] bool expects_tls() const noexcept;
  /// Creates the TLS context unless it exists. It blocks, and throws `tls_error`.
  void load_tls_context();
  /// Returns null until `load_tls_context` has succeeded.
  [[nodiscard]] const tls_client_context* find_tls_context() const noexcept {
    return loaded_tls_context_.load(std::memory_order_acquire);
  }

 private:
  client_options options_;
  parsed_url base_url_;
  std::mutex tls_mutex_;
  std::optional<tls_client_context> tls_context_;
  std::atomic<const tls_client_context*> loaded_tls_context_{nullptr};
};

}  // namespace lastcall::http_client
