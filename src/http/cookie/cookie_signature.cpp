#include "http/cookie/cookie_signature.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <stdexcept>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <lastcall/core/from_text.hpp>

#include "http/message/hexadecimal.hpp"

namespace lastcall::http {
namespace {

constexpr std::size_t cookie_signature_size = 2UZ * SHA256_DIGEST_LENGTH;

// A name is a token and so has no "=", which makes the message unambiguous.
std::string compute_cookie_signature(std::string_view name, std::string_view payload, std::string_view key) {
  const std::string message = std::format("lastcall-cookie:{}={}", name, payload);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(), nullptr) == nullptr) {
    throw std::runtime_error{"OpenSSL cannot compute the HMAC-SHA256 of a cookie"};
  }
  return format_hexadecimal(digest);
}

}  // namespace

std::string sign_cookie_value(std::string_view name, std::string_view value, std::chrono::sys_seconds expiry,
                              std::string_view key) {
  const std::string payload = std::format("{}.{}", encode_cookie_value(value), expiry.time_since_epoch().count());
  return payload + '.' + compute_cookie_signature(name, payload, key);
}

cookie_result verify_cookie_value(std::string_view name, std::string_view signed_value, std::chrono::sys_seconds now,
                                  std::span<const std::string> keys) {
  const std::string_view payload = signed_value.substr(0, signed_value.rfind('.'));
  const std::size_t value_size = payload.rfind('.');
  if (value_size == std::string_view::npos || signed_value.size() != payload.size() + 1 + cookie_signature_size) {
    return std::unexpected{"has no signature"};
  }
  const std::string_view signature = signed_value.substr(payload.size() + 1);
  const auto is_signing_key = [&](const std::string& key) {
    const std::string expected_signature = compute_cookie_signature(name, payload, key);
    return CRYPTO_memcmp(expected_signature.data(), signature.data(), cookie_signature_size) == 0;
  };
  if (std::ranges::none_of(keys, is_signing_key)) return std::unexpected{"has an invalid signature"};
  const auto expiry = from_text<std::int64_t>::parse(payload.substr(value_size + 1));
  if (!expiry || *expiry <= now.time_since_epoch().count()) return std::unexpected{"has expired"};
  return decode_cookie_value(payload.substr(0, value_size));
}

}  // namespace lastcall::http
