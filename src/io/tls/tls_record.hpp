#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lastcall {

inline constexpr std::size_t max_tls_plaintext_size = 16384;

/// The cleartext header of a TLS record: the content type, two bytes of version, and two bytes of length.
struct tls_record_header {
  std::array<unsigned char, 5> bytes{};

  [[nodiscard]] constexpr bool is_handshake() const noexcept { return bytes[0] == 22; }

  /// Returns the number of bytes that follow the header.
  [[nodiscard]] constexpr std::size_t get_body_size() const noexcept {
    if (bytes[0] < 0x80) return std::size_t{bytes[3]} * 256 + bytes[4];
    // OpenSSL accepts a ClientHello in SSL 2 format, whose header is only a 15-bit length (RFC 5246, appendix E.2).
    const std::size_t ssl2_length = std::size_t{bytes[0] & 0x7FU} * 256 + bytes[1];
    return ssl2_length - std::min<std::size_t>(ssl2_length, 3);
  }
};

/// Tracks the record boundaries in a TLS byte stream. OpenSSL has no public call that reports a record whose header it
/// has consumed and whose body has not begun.
class tls_record_tracker {
 public:
  /// Advances past `input`, which continues the stream.
  constexpr void advance(std::string_view input) noexcept {
    while (!input.empty()) {
      if (remaining_body_size_ > 0) {
        const std::size_t skipped_size = std::min<std::size_t>(remaining_body_size_, input.size());
        remaining_body_size_ = static_cast<std::uint16_t>(remaining_body_size_ - skipped_size);
        input.remove_prefix(skipped_size);
        continue;
      }
      header_.bytes[header_size_++] = static_cast<unsigned char>(input.front());
      input.remove_prefix(1);
      if (header_size_ < header_.bytes.size()) continue;
      remaining_body_size_ = static_cast<std::uint16_t>(header_.get_body_size());
      header_size_ = 0;
    }
  }

  /// Returns true if the stream so far ends inside a record.
  [[nodiscard]] constexpr bool has_partial_record() const noexcept {
    return header_size_ > 0 || remaining_body_size_ > 0;
  }

 private:
  tls_record_header header_;
  std::uint8_t header_size_ = 0;
  std::uint16_t remaining_body_size_ = 0;
};

}  // namespace lastcall
