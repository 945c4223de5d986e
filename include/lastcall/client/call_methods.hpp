#pragma once

#include <string_view>
#include <utility>

#include <lastcall/client/call_body.hpp>
#include <lastcall/client/options.hpp>
#include <lastcall/http/request.hpp>

namespace lastcall {

namespace detail {

/// The arguments of one call. They are valid only until the function that takes them returns.
struct call_arguments {
  const request* parent;  ///< It is null for a call that belongs to no request.
  std::string_view method;
  std::string_view url;
  call_body&& body;
  const call_options& options;
};

}  // namespace detail

/// The functions with which `client` and `blocking_client` make calls.
///
/// `url` is a path, which is appended to the client's base URL, or an absolute URL. A client that has a base URL
/// accepts no other origin. `parent` is the request on whose behalf the call is made, and supplies `X-Request-Id`,
/// `traceparent` and `tracestate`. All arguments are copied or moved before the function returns.
///
/// A response of any status is returned. The functions throw `timeout_error` after the timeout, `upstream_error` for
/// any other failure of the server or the network, and `std::invalid_argument` for an invalid method, URL or header.
class call_methods {
 public:
  /// Sends a request with any `method`, and returns the complete response.
  [[nodiscard]] auto send(this const auto& self, const request& parent, std::string_view method, std::string_view url,
                          call_body body = {}, const call_options& options = {}) {
    return self.send_call({&parent, method, url, std::move(body), options});
  }
  [[nodiscard]] auto send(this const auto& self, std::string_view method, std::string_view url, call_body body = {},
                          const call_options& options = {}) {
    return self.send_call({nullptr, method, url, std::move(body), options});
  }

  /// Like `send`, but returns a stream as soon as the response's head has arrived.
  [[nodiscard]] auto open(this const auto& self, const request& parent, std::string_view method, std::string_view url,
                          call_body body = {}, const call_options& options = {}) {
    return self.open_call({&parent, method, url, std::move(body), options});
  }
  [[nodiscard]] auto open(this const auto& self, std::string_view method, std::string_view url, call_body body = {},
                          const call_options& options = {}) {
    return self.open_call({nullptr, method, url, std::move(body), options});
  }

  // Each of the following functions calls `send` with the method of its name.

  [[nodiscard]] auto get(this const auto& self, const request& parent, std::string_view url,
                         const call_options& options = {}) {
    return self.send(parent, "GET", url, {}, options);
  }
  [[nodiscard]] auto get(this const auto& self, std::string_view url, const call_options& options = {}) {
    return self.send("GET", url, {}, options);
  }

  [[nodiscard]] auto head(this const auto& self, const request& parent, std::string_view url,
                          const call_options& options = {}) {
    return self.send(parent, "HEAD", url, {}, options);
  }
  [[nodiscard]] auto head(this const auto& self, std::string_view url, const call_options& options = {}) {
    return self.send("HEAD", url, {}, options);
  }

  [[nodiscard]] auto del(this const auto& self, const request& parent, std::string_view url,
                         const call_options& options = {}) {
    return self.send(parent, "DELETE", url, {}, options);
  }
  [[nodiscard]] auto del(this const auto& self, std::string_view url, const call_options& options = {}) {
    return self.send("DELETE", url, {}, options);
  }

  [[nodiscard]] auto post(this const auto& self, const request& parent, std::string_view url, call_body body = {},
                          const call_options& options = {}) {
    return self.send(parent, "POST", url, std::move(body), options);
  }
  [[nodiscard]] auto post(this const auto& self, std::string_view url, call_body body = {},
                          const call_options& options = {}) {
    return self.send("POST", url, std::move(body), options);
  }

  [[nodiscard]] auto put(this const auto& self, const request& parent, std::string_view url, call_body body = {},
                         const call_options& options = {}) {
    return self.send(parent, "PUT", url, std::move(body), options);
  }
  [[nodiscard]] auto put(this const auto& self, std::string_view url, call_body body = {},
                         const call_options& options = {}) {
    return self.send("PUT", url, std::move(body), options);
  }

  [[nodiscard]] auto patch(this const auto& self, const request& parent, std::string_view url, call_body body = {},
                           const call_options& options = {}) {
    return self.send(parent, "PATCH", url, std::move(body), options);
  }
  [[nodiscard]] auto patch(this const auto& self, std::string_view url, call_body body = {},
                           const call_options& options = {}) {
    return self.send("PATCH", url, std::move(body), options);
  }
};

}  // namespace lastcall
