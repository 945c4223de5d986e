#include "client/call/client_config.hpp"

#include <stdexcept>
#include <utility>

#include "client/request_writer.hpp"

namespace lastcall::http_client {

client_config::client_config(std::string_view base_url, client_options options)
    : options_{std::move(options)}, base_url_{base_url.empty() ? parsed_url{} : parse_base_url(base_url)} {
  for (const auto& [name, value] : options_.headers) validate_field(name, value);
  if (options_.timeout <= duration::zero()) throw std::invalid_argument{"timeout must be positive"};
  if (options_.max_connections == 0U) throw std::invalid_argument{"max_connections must be at least 1"};
  if (!options_.tls.key.empty() && options_.tls.certificate.empty()) {
    throw std::invalid_argument{"tls.key is set, but tls.certificate is not"};
  }
}

bool client_config::expects_tls() const noexcept {
  const bool has_files = !options_.tls.ca.empty() || !options_.tls.certificate.empty();
  return has_files || !base_url_.server || base_url_.server->uses_tls;
}

void client_config::load_tls_context() {
  const std::scoped_lock lock{tls_mutex_};
  if (!tls_context_) loaded_tls_context_.store(&tls_context_.emplace(options_.tls), std::memory_order_release);
}

}  // namespace lastcall::http_client
