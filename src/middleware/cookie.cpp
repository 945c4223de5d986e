#include <chrono>
#include <format>
#include <span>
#include <stdexcept>

#include <lastcall/middleware/cookie.hpp>

#include "http/cookie/cookie_header.hpp"
#include "http/cookie/cookie_signature.hpp"

namespace lastcall {
namespace {

constexpr std::string_view missing_cookie_problem = "is missing";
/// The lifetime of a signature if the cookie has no `max_age`.
constexpr std::chrono::hours default_signature_lifetime{24};

std::chrono::sys_seconds get_cookie_time() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

std::span<const std::string> require_cookie_keys(std::string_view name, const signing_keys& keys) {
  if (keys.empty()) throw std::logic_error{std::format("signed cookie \"{}\" has no signing key", name)};
  return keys.get_keys();
}

/// Returns the first valid value. A parent domain or another path can have a cookie with the same name.
http::cookie_result read_cookie(const request& incoming, std::string_view name,
                                const std::optional<signing_keys>& keys) {
  const auto verification_keys = keys ? require_cookie_keys(name, *keys) : std::span<const std::string>{};
  http::cookie_result result = std::unexpected{missing_cookie_problem};
  for (const std::string_view encoded_value : http::find_cookie_values(incoming.headers(), name)) {
    result = keys ? http::verify_cookie_value(name, encoded_value, get_cookie_time(), verification_keys)
                  : http::decode_cookie_value(encoded_value);
    if (result) break;
  }
  return result;
}

}  // namespace

cookie::cookie(std::string name, cookie_options options) : name_{std::move(name)}, options_{std::move(options)} {
  http::validate_cookie(name_, options_);
}

cookie::cookie(std::string name, cookie_options options, signing_keys keys)
    : cookie{std::move(name), std::move(options)} {
  keys_ = std::move(keys);
}

void cookie::reject_value(int status, std::string_view problem) const {
  throw http_error{status, std::format("cookie \"{}\" {}", name_, problem)};
}

std::optional<std::string> cookie::find_value(const request& incoming) const {
  auto result = read_cookie(incoming, name_, keys_);
  if (result) return std::move(*result);
  if (keys_ || result.error() == missing_cookie_problem) return std::nullopt;
  reject_value(400, result.error());
}

std::string cookie::get_required_value(const request& incoming) const {
  auto result = read_cookie(incoming, name_, keys_);
  if (result) return std::move(*result);
  reject_value(keys_ || result.error() == missing_cookie_problem ? 401 : 400, result.error());
}

std::string cookie::format_set_header(const request& incoming, std::string_view value) const {
  if (!keys_) return http::format_set_cookie(name_, http::encode_cookie_value(value), options_, incoming.secure());
  const auto expiry = get_cookie_time() + options_.max_age.value_or(default_signature_lifetime);
  const std::string& key = require_cookie_keys(name_, *keys_).front();
  return http::format_set_cookie(name_, http::sign_cookie_value(name_, value, expiry, key), options_,
                                 incoming.secure());
}

std::string cookie::format_removal_header(const request& incoming) const {
  cookie_options expired_options = options_;
  expired_options.max_age = std::chrono::seconds::zero();
  return http::format_set_cookie(name_, "", expired_options, incoming.secure());
}

}  // namespace lastcall
