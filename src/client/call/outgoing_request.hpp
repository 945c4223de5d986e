#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/client/call_methods.hpp>
#include <lastcall/http/header_list.hpp>

#include "client/call/client_config.hpp"
#include "client/call/url.hpp"

namespace lastcall::http_client {

/// The settings of one call, after the client's defaults have been applied.
struct call_settings {
  std::string name;  ///< It identifies the call in errors and in the report, and has no path, query or credential.
  duration timeout{};
  duration drain_budget = duration::max();  ///< The budget of the parent request's route.
  std::size_t max_redirects = 0;
  std::size_t max_response_bytes = 0;
};

/// The validated request of a call, which each redirect modifies. It performs no I/O.
class outgoing_request {
 public:
  /// Moves the content, but not the source, out of `arguments.body`. `config` must outlive this object. Throws
  /// `std::invalid_argument` for an invalid method, URL, header or timeout.
  outgoing_request(const client_config& config, const detail::call_arguments& arguments);

  [[nodiscard]] call_settings& get_settings() noexcept { return settings_; }
  [[nodiscard]] const origin& get_origin() const noexcept { return other_origin_ ? *other_origin_ : *base_origin_; }
  /// Returns false once a redirect has left the original origin, which the client certificate is meant for.
  [[nodiscard]] bool has_credentials() const noexcept { return has_credentials_; }
  /// Returns the current URL, or an empty string if no redirect has been followed.
  [[nodiscard]] std::string format_redirected_url() const;
  [[nodiscard]] bool is_head_request() const noexcept { return method_ == "HEAD"; }
  /// Returns true if the client, and not its caller, has requested gzip.
  [[nodiscard]] bool decodes_gzip() const noexcept { return decodes_gzip_; }

  [[nodiscard]] bool has_streamed_body() const noexcept { return has_streamed_body_; }
  [[nodiscard]] std::string_view get_buffered_body() const noexcept { return body_; }
  /// Returns nullopt for a chunked body.
  [[nodiscard]] std::optional<std::uint64_t> get_body_length() const noexcept { return body_length_; }

  /// Appends the request line and the header section to `output`.
  void write_head(std::string& output) const;

  /// Returns true if the response with `status` and `headers` is a redirect that this request can follow.
  [[nodiscard]] bool should_follow(int status, const header_list& headers) const noexcept;
  /// Applies a redirect for which `should_follow` is true. Throws `std::invalid_argument` if its location is invalid or
  /// leads from HTTPS to HTTP, or if there have been too many redirects.
  void follow_redirect(int status, const header_list& headers);

 private:
  /// Sets the origin and the target, and returns the credentials of the URL.
  std::string set_url(const parsed_url& base_url, std::string_view url, const name_value_list& query);
  void add_headers(const name_value_list& fields, const name_value_list& overrides);
  /// Appends a valid field, unless `value` is empty or a field named `name` exists. Returns true if it was appended.
  bool add_default_header(std::string_view name, std::string_view value);
  void inherit_headers(const request& parent);

  call_settings settings_;
  std::string method_;
  const origin* base_origin_ = nullptr;
  std::optional<origin> other_origin_;
  std::string target_;
  header_list headers_;
  std::string body_;
  std::optional<std::uint64_t> body_length_;
  std::size_t redirect_count_ = 0;
  bool has_streamed_body_;
  bool has_credentials_ = true;
  bool decodes_gzip_ = false;
};

/// Returns the fields of `fields` whose name satisfies `should_keep`.
header_list filter_headers(const header_list& fields, auto should_keep) {
  header_list remaining;
  for (const header_field field : fields) {
    if (should_keep(field.name)) remaining.append_field(field.name, field.value);
  }
  return remaining;
}

}  // namespace lastcall::http_client
