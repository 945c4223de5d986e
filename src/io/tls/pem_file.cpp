#include "io/tls/pem_file.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <optional>
#include <stdexcept>
#include <string>

#include "http/message/syntax.hpp"

namespace lastcall {
namespace {

constexpr std::string_view pem_begin_prefix = "-----BEGIN ";
constexpr std::string_view pem_dashes = "-----";
constexpr std::string_view pem_whitespace = " \t\r\n";

/// Returns nullopt unless `text` is base64 and whitespace.
std::optional<std::vector<unsigned char>> decode_pem_body(std::string_view text) {
  static constexpr http::character_set base64_digits{http::alphanumeric_characters, "+/"};
  std::string encoded{text};
  std::erase_if(encoded, [](char character) { return pem_whitespace.contains(character); });
  const std::string_view digits = std::string_view{encoded}.substr(0, encoded.find_last_not_of('=') + 1);
  const std::size_t padding_size = encoded.size() - digits.size();
  if (digits.empty() || padding_size > 2 || encoded.size() % 4 != 0 || !base64_digits.contains_all(digits))
    return std::nullopt;
  std::vector<unsigned char> bytes(encoded.size() / 4 * 3);
  EVP_DecodeBlock(bytes.data(), reinterpret_cast<const unsigned char*>(encoded.data()),
                  static_cast<int>(encoded.size()));
  bytes.erase(bytes.end() - static_cast<std::ptrdiff_t>(padding_size), bytes.end());
  return bytes;
}

/// Appends the object that `decode` reads from `der`. Returns false unless that is all of `der`.
bool append_der_object(auto& objects, auto decode, const std::vector<unsigned char>& der) {
  const unsigned char* position = der.data();
  return objects.emplace_back(decode(nullptr, &position, static_cast<long>(der.size()))) != nullptr &&
         position == der.data() + der.size();
}

class pem_parser {
 public:
  explicit pem_parser(std::string_view text) : text_{text} {}

  pem_contents parse_blocks() {
    if (text_.contains('\0'))
      throw std::invalid_argument{"holds DER, UTF-16 or other binary data; convert it to PEM text"};
    for (std::size_t offset = 0;;) {
      const std::size_t begin = text_.find(pem_begin_prefix, offset);
      validate_text_between_blocks(offset, begin);
      if (begin == std::string_view::npos) return std::move(contents_);
      offset = parse_block(begin);
    }
  }

 private:
  [[noreturn]] void reject_at(std::size_t offset, std::string_view problem) const {
    const auto line_number = std::ranges::count(text_.substr(0, offset), '\n') + 1;
    throw std::invalid_argument{std::format("holds {} (line {})", problem, line_number)};
  }

  /// Rejects the remainder of a block whose BEGIN line is damaged, and a BEGIN line that is commented out.
  void validate_text_between_blocks(std::size_t offset, std::size_t next_begin) const {
    const std::string_view gap = text_.substr(offset, next_begin - offset);
    for (const std::string_view fragment :
         {"--BEGIN", "--END", "BEGIN CERTIFICATE", "END CERTIFICATE", "CERTIFICATE--", "KEY--"}) {
      if (gap.contains(fragment))
        reject_at(offset + gap.find(fragment), "a block whose BEGIN line is damaged or missing");
    }
    if (next_begin == std::string_view::npos) return;
    const std::string_view indentation = gap.substr(gap.find_last_of("\r\n") + 1);
    if (indentation.find_first_not_of(" \t\xEF\xBB\xBF") != std::string_view::npos) {
      reject_at(next_begin, "a BEGIN line with other text before it");
    }
  }

  /// Returns the offset after the block that starts at `begin`.
  std::size_t parse_block(std::size_t begin) {
    static constexpr http::character_set label_characters{http::alphanumeric_characters, " .#"};
    const std::size_t label_offset = begin + pem_begin_prefix.size();
    const std::size_t label_end = text_.find(pem_dashes, label_offset);
    const std::string_view label = text_.substr(label_offset, label_end - label_offset);
    if (label_end == std::string_view::npos || !label_characters.contains_all(label)) {
      reject_at(begin, "a block whose BEGIN line is damaged");
    }
    const std::size_t body_offset = label_end + pem_dashes.size();
    const std::string end_line = std::format("-----END {}-----", label);
    const std::size_t body_end = text_.find(end_line, body_offset);
    const std::string_view body = text_.substr(body_offset, body_end - body_offset);
    if (label == "ENCRYPTED PRIVATE KEY" || (label.ends_with("PRIVATE KEY") && body.contains(",ENCRYPTED"))) {
      reject_at(begin, "a key with a passphrase");
    }
    const auto der = body_end != std::string_view::npos ? decode_pem_body(body) : std::nullopt;
    if (!der || !decode_block(label, *der, begin)) {
      reject_at(begin, std::format("a block labelled \"{:.40}\" that is damaged or cut short", label));
    }
    return body_end + end_line.size();
  }

  /// Returns false if `der` is not what `label` declares.
  bool decode_block(std::string_view label, const std::vector<unsigned char>& der, std::size_t begin) {
    static constexpr auto key_labels =
        std::to_array<std::string_view>({"PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "DSA PRIVATE KEY"});
    if (label == "CERTIFICATE" || label == "X509 CERTIFICATE") {
      return append_der_object(contents_.certificates, d2i_X509, der);
    }
    if (label == "TRUSTED CERTIFICATE") return append_der_object(contents_.certificates, d2i_X509_AUX, der);
    if (std::ranges::contains(key_labels, label))
      return append_der_object(contents_.private_keys, d2i_AutoPrivateKey, der);
    // An EC key names its own curve, and no DHE cipher is enabled.
    if (label == "EC PARAMETERS" || label == "DH PARAMETERS") return true;
    reject_at(begin, std::format("a block labelled \"{:.40}\", which is not supported; use only certificates and "
                                 "private keys",
                                 label));
  }

  std::string_view text_;
  pem_contents contents_;
};

}  // namespace

pem_contents parse_pem(std::string_view text) {
  return pem_parser{text}.parse_blocks();
}

}  // namespace lastcall
