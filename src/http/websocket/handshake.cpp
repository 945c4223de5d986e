#include "http/websocket/handshake.hpp"

#include <array>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "http/message/syntax.hpp"

namespace lastcall::http {

bool is_websocket_key(std::string_view key) noexcept {
  static constexpr character_set base64_digits{alphanumeric_characters, "+/"};
  return key.size() == 24 && key.ends_with("==") && base64_digits.contains_all(key.substr(0, 22));
}

std::string compute_websocket_accept(std::string_view key) {
  constexpr std::string_view websocket_guid = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const std::string input = std::string{key}.append(websocket_guid);
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  if (EVP_Digest(input.data(), input.size(), digest.data(), nullptr, EVP_sha1(), nullptr) != 1) {
    throw std::runtime_error{"OpenSSL cannot compute the SHA-1 digest for Sec-WebSocket-Accept"};
  }
  std::array<unsigned char, EVP_ENCODE_LENGTH(SHA_DIGEST_LENGTH)> encoded{};
  const int encoded_size = EVP_EncodeBlock(encoded.data(), digest.data(), SHA_DIGEST_LENGTH);
  return {encoded.begin(), encoded.begin() + encoded_size};
}

}  // namespace lastcall::http
