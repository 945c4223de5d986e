#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// Headers or query parameters, in order.
using name_value_list = std::vector<std::pair<std::string, std::string>>;

/// The TLS settings of a client. The paths name PEM files, which are read once, at the start of the service.
struct client_tls_options {
  std::string ca{};           ///< If set, only these certificates are trusted, instead of the system's.
  std::string certificate{};  ///< The client certificate, followed by the rest of its chain.
  std::string key{};          ///< The private key. If it is empty, the key is read from `certificate`.
  std::string server_name{};  ///< If set, it replaces the URL's host in SNI and in the verification.
};

/// The settings of a `client`.
struct client_options {
  name_value_list headers{};  ///< They are sent with every call.
  /// The timeout for a whole call, with its retries and redirects. For a streamed body, it applies to each chunk.
  duration timeout = std::chrono::seconds{30};
  /// The time for which a call is retried while it provably has not run, as after a refused connection.
  duration retry_timeout = std::chrono::seconds{2};
  /// The time for which an idle connection is reused. The default is 4 s with TLS, and otherwise 400 ms.
  std::optional<duration> idle_timeout{};
  std::size_t max_redirects = 10;  ///< If it is 0, a redirect is returned like any other response.
  /// The limit on a buffered response body, after decompression.
  std::size_t max_response_bytes = std::size_t{16} << 20U;
  /// The limit on open connections, which is divided among the event loops. Further calls wait. The default is a
  /// sixteenth of the descriptor limit, up to 16,384.
  std::optional<std::size_t> max_connections{};
  client_tls_options tls{};
  /// If set, it replaces the system's resolver, and returns the IP addresses of a host name. It runs on a detached
  /// thread that a stop does not wait for, so it may block, and must own everything that it uses.
  std::function<std::vector<std::string>(const std::string& host)> resolve{};
};

/// The settings of one call. An unset option is inherited from `client_options`.
struct call_options {
  /// Each replaces the client's headers of the same name. Hop-by-hop headers and `Content-Length` are ignored.
  name_value_list headers{};
  name_value_list query{};  ///< The parameters are percent-encoded, and appended to the URL.
  std::optional<duration> timeout{};
  std::optional<std::size_t> max_redirects{};
  std::optional<std::size_t> max_response_bytes{};
  /// The exact size of a streamed request body. If it is unset, that body is sent with chunked encoding.
  std::optional<std::uint64_t> content_length{};
  /// The name of the call in errors and in the stop report. The default is its method and origin.
  std::string name{};
};

}  // namespace lastcall
