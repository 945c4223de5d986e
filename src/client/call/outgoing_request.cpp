#include "client/call/outgoing_request.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <stdexcept>
#include <utility>

#include <lastcall/client/url.hpp>
#include <lastcall/core/from_text.hpp>

#include "client/request_writer.hpp"
#include "http/message/hop_by_hop.hpp"
#include "http/message/syntax.hpp"

namespace lastcall::http_client {
namespace {

/// Returns true if `text` has the format of W3C Trace Context, 3.2. A later version may append fields.
bool is_valid_traceparent(std::string_view text) noexcept {
  static constexpr http::character_set hex_characters{"0123456789abcdef"};
  constexpr std::size_t base_size = 55;
  constexpr std::size_t max_size = 512;
  if (text.size() < base_size || text.size() > max_size || text.starts_with("ff")) return false;
  if (text.size() > base_size && (text.starts_with("00") || text[base_size] != '-')) return false;
  const auto is_id = [](std::string_view digits) {
    return hex_characters.contains_all(digits) && digits.find_first_not_of('0') != std::string_view::npos;
  };
  return text[2] == '-' && text[35] == '-' && text[52] == '-' && hex_characters.contains_all(text.substr(0, 2)) &&
         is_id(text.substr(3, 32)) && is_id(text.substr(36, 16)) && hex_characters.contains_all(text.substr(53, 2));
}

bool is_content_header(std::string_view name) noexcept {
  constexpr std::string_view prefix = "Content-";
  return equal_ignoring_case(name.substr(0, prefix.size()), prefix);
}

/// Any other header may be a credential, as `X-Api-Key` is.
bool is_safe_for_other_origin(std::string_view name) noexcept {
  constexpr auto safe_names = std::to_array<std::string_view>(
      {"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "If-Match", "If-Modified-Since",
       "If-None-Match", "If-Range", "If-Unmodified-Since", "Range", "traceparent", "User-Agent", "X-Request-Id"});
  return is_content_header(name) ||
         std::ranges::any_of(safe_names, [name](std::string_view safe) { return equal_ignoring_case(safe, name); });
}

bool redirects_to_get(int status, std::string_view method) noexcept {
  return status == 303 ? method != "HEAD" : (status == 301 || status == 302) && method == "POST";
}

}  // namespace

outgoing_request::outgoing_request(const client_config& config, const detail::call_arguments& arguments)
    : method_{arguments.method},
      body_{std::move(arguments.body.content)},
      has_streamed_body_{arguments.body.source || arguments.body.blocking_source} {
  const client_options& defaults = config.get_options();
  const call_options& options = arguments.options;
  validate_method(method_);
  if (method_ == "CONNECT") throw std::invalid_argument{"the client does not support the method CONNECT"};
  const std::string authorization = set_url(config.get_base_url(), arguments.url, options.query);
  body_length_ = has_streamed_body_ ? options.content_length : body_.size();

  settings_ = {.name = options.name,
               .timeout = options.timeout.value_or(defaults.timeout),
               .max_redirects = options.max_redirects.value_or(defaults.max_redirects),
               .max_response_bytes = options.max_response_bytes.value_or(defaults.max_response_bytes)};
  if (settings_.name.empty()) settings_.name.append(method_).append(" ").append(get_origin().text);

  constexpr std::size_t typical_text_size = 256;
  constexpr std::size_t typical_field_count = 8;
  headers_.reserve(typical_text_size, typical_field_count);
  add_headers(defaults.headers, options.headers);
  add_headers(options.headers, {});
  validate_field("Content-Type", arguments.body.content_type);
  add_default_header("Content-Type", arguments.body.content_type);
  add_default_header("Authorization", authorization);
  add_default_header("User-Agent", "lastcall");
  // A range of a compressed body cannot be decoded.
  decodes_gzip_ = !is_head_request() && !headers_.find_value("Range") && add_default_header("Accept-Encoding", "gzip");
  if (arguments.parent != nullptr) inherit_headers(*arguments.parent);
}

std::string outgoing_request::set_url(const parsed_url& base_url, std::string_view url, const name_value_list& query) {
  parsed_url parsed = parse_url(url);
  if (has_dot_segment(parsed.target)) throw std::invalid_argument{"the URL's path has a . or .. segment"};
  target_ = std::move(parsed.target);
  if (!base_url.server) {
    if (!parsed.server) throw std::invalid_argument{"the URL must be absolute, because the client has no base URL"};
    other_origin_ = std::move(parsed.server);
  } else if (parsed.server && !parsed.server->is_same_origin(*base_url.server)) {
    throw std::invalid_argument{"the URL is not at the client's origin " + base_url.server->text};
  } else {
    base_origin_ = &*base_url.server;
    const bool has_path = !target_.empty() && !target_.starts_with('?');
    if (!target_.starts_with('/') && (has_path || base_url.target.empty())) target_.insert(0, 1, '/');
    if (!parsed.server) target_.insert(0, base_url.target);
  }
  for (char separator = target_.contains('?') ? '&' : '?'; const auto& [name, value] : query) {
    target_ += std::exchange(separator, '&') + encode_url_component(name) + '=' + encode_url_component(value);
  }
  return parsed.authorization.empty() ? base_url.authorization : parsed.authorization;
}

void outgoing_request::add_headers(const name_value_list& fields, const name_value_list& overrides) {
  for (const auto& field : fields) {
    validate_field(field.first, field.second);
    const bool is_overridden = std::ranges::any_of(
        overrides, [&field](const auto& other) { return equal_ignoring_case(other.first, field.first); });
    if (!is_overridden && !http::is_hop_by_hop(field.first)) headers_.append_field(field.first, field.second);
  }
}

bool outgoing_request::add_default_header(std::string_view name, std::string_view value) {
  if (value.empty() || headers_.find_value(name)) return false;
  headers_.append_field(name, value);
  return true;
}

void outgoing_request::inherit_headers(const request& parent) {
  add_default_header("X-Request-Id", parent.id());
  const std::string_view traceparent = parent.header("traceparent").value_or("");
  if (!is_valid_traceparent(traceparent) || !add_default_header("traceparent", traceparent)) return;
  for (const header_field& field : parent.headers()) {
    if (equal_ignoring_case(field.name, "tracestate")) headers_.append_field("tracestate", field.value);
  }
}

void outgoing_request::write_head(std::string& output) const {
  request_writer writer{output};
  writer.write_request_line(method_, target_);
  if (!headers_.find_value("Host")) writer.write_field("Host", get_origin().authority);
  output += headers_.get_field_lines();
  writer.write_framing(method_, body_length_);
  writer.end_fields();
}

std::string outgoing_request::format_redirected_url() const {
  if (redirect_count_ == 0) return {};
  return (get_origin().uses_tls ? "https://" : "http://") + get_origin().authority + target_;
}

bool outgoing_request::should_follow(int status, const header_list& headers) const noexcept {
  const bool is_redirect = (status >= 301 && status <= 303) || status == 307 || status == 308;
  if (!is_redirect || settings_.max_redirects == 0 || !headers.find_value("Location")) return false;
  return !has_streamed_body_ || redirects_to_get(status, method_);  // A streamed body cannot be sent again.
}

void outgoing_request::follow_redirect(int status, const header_list& headers) {
  if (++redirect_count_ > settings_.max_redirects) {
    throw std::invalid_argument{std::format("it exceeds max_redirects={}", settings_.max_redirects)};
  }
  std::string location{headers.find_value("Location").value_or("")};
  if (location.starts_with("//")) location.insert(0, get_origin().uses_tls ? "https:" : "http:");
  parsed_url parsed = parse_url(location);
  if (parsed.server && !parsed.server->is_same_origin(get_origin())) {
    if (get_origin().uses_tls && !parsed.server->uses_tls) throw std::invalid_argument{"it leads from HTTPS to HTTP"};
    other_origin_ = std::move(parsed.server);
    has_credentials_ = false;
    headers_ = filter_headers(headers_, is_safe_for_other_origin);
  }
  target_ = resolve_target(target_, parsed.target);
  if (!redirects_to_get(status, method_)) return;
  method_ = "GET";
  body_ = {};
  body_length_ = 0;
  has_streamed_body_ = false;
  headers_ = filter_headers(headers_, [](std::string_view name) { return !is_content_header(name); });
}

}  // namespace lastcall::http_client
