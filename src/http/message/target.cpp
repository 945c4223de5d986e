#include "http/message/target.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include <boost/url/pct_string_view.hpp>

#include "http/message/syntax.hpp"

namespace lastcall::http {
namespace {

[[gnu::noinline]] std::optional<protocol_error> validate_path(std::string_view path) {
  const auto decoded = decode_path(path);
  if (!decoded) return protocol_error{.reason = "the path has an invalid percent escape"};
  if (decoded->contains('\0')) return protocol_error{.reason = "the path contains a NUL"};
  for (const auto segment : std::views::split(*decoded, '/')) {
    if (const std::string_view name{segment}; name == "." || name == "..") {
      return protocol_error{.reason = "the path has a dot segment"};
    }
  }
  return std::nullopt;
}

/// Returns an absolute-form target without its scheme and authority, or `std::nullopt` if it is not an HTTP URL. The
/// authority replaces the `Host` header (RFC 9112, 3.2.2).
[[gnu::noinline]] std::optional<std::string_view> strip_origin(detail::request_parts& parts) {
  const std::string_view target = parts.target;
  const auto scheme = target.substr(0, target.find("://"));
  if (scheme == target || !(equal_ignoring_case(scheme, "http") || equal_ignoring_case(scheme, "https"))) return {};
  const auto path_and_query = target.substr(scheme.size() + 3);
  const auto authority = path_and_query.substr(0, path_and_query.find_first_of("/?"));
  if (authority.empty() || !is_host(authority)) return {};
  std::erase_if(parts.headers, [](const header_field& field) { return equal_ignoring_case(field.name, "Host"); });
  parts.headers.push_back({.name = "Host", .value = authority});
  return path_and_query.substr(authority.size());
}

}  // namespace

[[gnu::flatten]] std::optional<protocol_error> split_target(detail::request_parts& parts) {
  if (parts.method == "CONNECT") return protocol_error{.reason = "CONNECT is not supported"};
  if (!parts.target.starts_with('/') && (parts.target != "*" || parts.method != "OPTIONS")) {
    const auto path_and_query = strip_origin(parts);
    if (!path_and_query) return protocol_error{.reason = "the target is neither a path nor an http URL"};
    parts.target = *path_and_query;
  }
  const std::string_view target = parts.target;
  static constexpr character_set special_characters{"?#%."};
  std::size_t end = 0;
  bool is_trivially_valid = true;
  for (; end < target.size(); ++end) {
    if (!special_characters(target[end])) continue;
    if (target[end] == '?' || target[end] == '#') break;
    is_trivially_valid = is_trivially_valid && target[end] == '.' && target[end - 1] != '/';
  }
  parts.path = end == 0 ? "/" : target.substr(0, end);
  parts.query = target.substr(std::min(end + 1, target.size()));
  if (target.substr(end).contains('#')) return protocol_error{.reason = "the target has a fragment"};
  return is_trivially_valid ? std::nullopt : validate_path(parts.path);
}

bool is_host(std::string_view text) noexcept {
  static constexpr character_set name_characters{alphanumeric_characters, "-._~%!$&'()*+,;="};
  static constexpr character_set ip_literal_characters{alphanumeric_characters, "-._~%:"};
  static constexpr character_set digits{"0123456789"};
  std::size_t end = 0;
  if (text.starts_with('[')) {
    end = text.find(']');
    if (end == std::string_view::npos || !ip_literal_characters.contains_all(text.substr(1, end - 1))) return false;
    ++end;
  } else {
    while (end < text.size() && name_characters(text[end])) ++end;
  }
  return end == text.size() || (text[end] == ':' && digits.contains_all(text.substr(end + 1)));
}

[[gnu::noinline]] std::optional<std::string> decode_path(std::string_view text) {
  const auto validated = boost::urls::make_pct_string_view(text);
  if (!validated) return std::nullopt;
  boost::urls::encoding_opts options;
  options.space_as_plus = false;
  return validated->decode(options);
}

// Boost.URL has no mode that accepts a literal percent sign.
std::string decode_query(std::string_view text) {
  std::string decoded{text};
  std::size_t size = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    auto byte = static_cast<unsigned char>(text[index] == '+' ? ' ' : text[index]);
    if (byte == '%' && text.size() - index > 2) {
      const char* const digits = &text[index + 1];
      unsigned char escaped = 0;
      if (std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2) {
        byte = escaped;
        index += 2;
      }
    }
    decoded[size++] = static_cast<char>(byte);
  }
  decoded.resize(size);
  return decoded;
}

}  // namespace lastcall::http
