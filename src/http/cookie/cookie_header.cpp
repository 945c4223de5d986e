#include "http/cookie/cookie_header.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <ranges>
#include <stdexcept>
#include <utility>

#include <lastcall/core/from_text.hpp>

#include "http/message/percent_encoding.hpp"
#include "http/message/syntax.hpp"
#include "http/message/target.hpp"

namespace lastcall::http {
namespace {

/// Browsers ignore a longer attribute value.
constexpr std::size_t max_cookie_attribute_bytes = 1024;
/// Browsers shorten a longer lifetime to this one.
constexpr std::chrono::days max_cookie_age{400};

bool has_cookie_prefix(std::string_view name, std::string_view prefix) {
  return equal_ignoring_case(name.substr(0, prefix.size()), prefix);
}

bool requires_secure_attribute(std::string_view name, const cookie_options& options) {
  return options.same_site == same_site::none || options.partitioned || has_cookie_prefix(name, "__Secure-") ||
         has_cookie_prefix(name, "__Host-") || has_cookie_prefix(name, "__Http-");
}

/// Returns the reason why `options` is invalid for the cookie `name`, or an empty view.
std::string_view find_cookie_option_error(std::string_view name, const cookie_options& options) {
  static constexpr character_set domain_characters{alphanumeric_characters, "-._"};
  if (!is_origin_form(options.path) || options.path.contains(';') || options.path.size() > max_cookie_attribute_bytes) {
    return "path must start with a slash, and have at most 1024 visible ASCII characters and no semicolon";
  }
  if (!domain_characters.contains_all(options.domain) || options.domain.size() > max_cookie_attribute_bytes) {
    return "domain must be an ASCII host name with no scheme or port";
  }
  if (options.max_age && (options.max_age->count() <= 0 || *options.max_age > max_cookie_age)) {
    return "max_age must be from 1 s to 400 days";
  }
  if (!options.secure.value_or(true) && requires_secure_attribute(name, options)) {
    return "secure cannot be false with same_site::none, partitioned, or a __Secure-, __Host- or __Http- prefix";
  }
  if (has_cookie_prefix(name, "__Host-") && (options.path != "/" || !options.domain.empty())) {
    return "the __Host- prefix requires the path \"/\" and no domain";
  }
  if (!options.http_only && (has_cookie_prefix(name, "__Http-") || has_cookie_prefix(name, "__Host-Http-"))) {
    return "the __Http- and __Host-Http- prefixes require http_only";
  }
  return {};
}

}  // namespace

std::vector<std::string_view> find_cookie_values(std::span<const header_field> headers, std::string_view name) {
  std::vector<std::string_view> values;
  for (const header_field& field : headers) {
    if (!equal_ignoring_case(field.name, "Cookie")) continue;
    for (const auto characters : std::views::split(field.value, ';')) {
      const std::string_view pair{characters};
      const std::size_t separator = pair.find('=');
      if (separator != std::string_view::npos && trim_whitespace(pair.substr(0, separator)) == name) {
        values.push_back(trim_whitespace(pair.substr(separator + 1)));
      }
    }
  }
  return values;
}

std::string encode_cookie_value(std::string_view value) {
  static constexpr character_set literal_characters{alphanumeric_characters, "!#$&'()*+-./:<=>?@[]^_`{|}~"};
  return percent_encode(value, literal_characters);
}

cookie_result decode_cookie_value(std::string_view encoded_value) {
  if (encoded_value.size() > max_cookie_bytes) return std::unexpected{"exceeds 4096 bytes"};
  if (encoded_value.starts_with('"')) {
    if (encoded_value.size() < 2 || !encoded_value.ends_with('"')) return std::unexpected{"has no closing quote"};
    encoded_value = encoded_value.substr(1, encoded_value.size() - 2);
  }
  auto value = decode_path(encoded_value);
  if (!value) return std::unexpected{"has an invalid percent escape"};
  return std::move(*value);
}

void validate_cookie(std::string_view name, const cookie_options& options) {
  const std::string_view reason = is_token(name) ? find_cookie_option_error(name, options) : "the name must be a token";
  if (!reason.empty()) throw std::invalid_argument{std::format("cookie {:?}: {}", name, reason)};
}

std::string format_set_cookie(std::string_view name, std::string_view encoded_value, const cookie_options& options,
                              bool is_secure_request) {
  if (const std::size_t size = name.size() + encoded_value.size(); size > max_cookie_bytes) {
    throw std::length_error{std::format("cookie \"{}\" has {} bytes when encoded, but browsers store at most {}", name,
                                        size, max_cookie_bytes)};
  }
  std::string header = std::format("{}={}; Path={}", name, encoded_value, options.path);
  if (!options.domain.empty()) header += "; Domain=" + options.domain;
  if (options.max_age) header += std::format("; Max-Age={}", options.max_age->count());
  if (options.http_only) header += "; HttpOnly";
  if (options.secure.value_or(is_secure_request || requires_secure_attribute(name, options))) header += "; Secure";
  constexpr std::array same_site_names{"Strict", "Lax", "None"};
  header.append("; SameSite=").append(same_site_names.at(std::to_underlying(options.same_site)));
  if (options.partitioned) header += "; Partitioned";
  return header;
}

}  // namespace lastcall::http
