#include "os/utf8.hpp"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include <boost/nowide/utf/utf.hpp>

#include "os/text_block.hpp"

namespace lastcall::os {
namespace {

/// The number of bytes before a block that its validation reads.
constexpr std::size_t utf8_context_size = 3;

/// Checks each byte of the block at `start` against the three before it, by the table in RFC 3629, 4.
bool is_valid_utf8_block(const char* start) noexcept {
  const auto current = load_bytes<text_block>(start);
  const auto earliest = load_bytes<text_block>(start - 3);
  if (!has_set_byte(find_non_ascii_bytes(current | earliest))) return true;
  const auto previous = load_bytes<text_block>(start - 1);
  const block_mask must_continue =
      (previous >= 0xC0) | (load_bytes<text_block>(start - 2) >= 0xE0) | (earliest >= 0xF0);
  const block_mask is_misplaced = must_continue ^ ((current & 0xC0) == 0x80);
  const block_mask is_overlong =
      ((current & 0xFE) == 0xC0) | ((previous == 0xE0) & (current < 0xA0)) | ((previous == 0xF0) & (current < 0x90));
  const block_mask is_surrogate = (previous == 0xED) & (current >= 0xA0);
  const block_mask is_too_large = (current >= 0xF5) | ((previous == 0xF4) & (current >= 0x90));
  return !has_set_byte(is_misplaced | is_overlong | is_surrogate | is_too_large);
}

constexpr std::size_t ascii_run_size = 4 * text_block_size;

/// Returns true if the `ascii_run_size` bytes at `start`, and the three before them, are ASCII.
bool is_ascii_run(const char* start) noexcept {
  const auto load_block = [start](std::size_t index) {
    return load_bytes<text_block>(start + index * text_block_size);
  };
  const auto earliest = load_bytes<text_block>(start - utf8_context_size);
  return !has_set_byte(find_non_ascii_bytes(earliest | load_block(0) | load_block(1) | load_block(2) | load_block(3)));
}

/// Decodes from `offset`, and returns the offset of the first invalid sequence or of the first one from `limit` on.
std::size_t skip_valid_sequences(std::string_view text, std::size_t offset, std::size_t limit) {
  namespace utf = boost::nowide::utf;
  while (offset < limit) {
    const auto* next = text.begin() + offset;
    const auto code_point = utf::utf_traits<char>::decode(next, text.end());
    if (code_point == utf::illegal || code_point == utf::incomplete) break;
    offset = static_cast<std::size_t>(next - text.begin());
  }
  return offset;
}

/// Validates blocks from the sequence at `start`. Returns the offset of a sequence before which all text is valid.
std::size_t skip_valid_blocks(std::string_view text, std::size_t start) noexcept {
  if (start < utf8_context_size || text.size() < utf8_context_size + text_block_size) return start;
  const std::size_t last_block = text.size() - text_block_size;  // It overlaps the previous block.
  std::size_t offset = start;
  for (; offset < last_block; offset += text_block_size) {
    while (offset + ascii_run_size < last_block && is_ascii_run(text.data() + offset)) offset += ascii_run_size;
    if (!is_valid_utf8_block(text.data() + offset)) break;
  }
  if (offset >= last_block && is_valid_utf8_block(text.data() + last_block)) offset = text.size();
  // The last sequence may be incomplete.
  while (offset > start) {
    if (!boost::nowide::utf::utf_traits<char>::is_trail(text[--offset])) break;
  }
  return offset;
}

}  // namespace

[[gnu::flatten]] std::size_t find_invalid_utf8(std::string_view text) {
  const std::size_t context_end = skip_valid_sequences(text, 0, std::min(text.size(), utf8_context_size));
  const std::size_t end = skip_valid_sequences(text, skip_valid_blocks(text, context_end), text.size());
  return end < text.size() ? end : std::string_view::npos;
}

// Boost.Nowide's own conversion would also discard the valid character that follows an invalid sequence.
std::string replace_invalid_utf8(std::string_view text) {
  std::string repaired;
  for (auto offset = find_invalid_utf8(text); offset != std::string_view::npos; offset = find_invalid_utf8(text)) {
    repaired.append(text.substr(0, offset)).append("\uFFFD");
    text.remove_prefix(offset + 1);
  }
  repaired += text;
  return repaired;
}

std::string decode_text_file(std::string_view bytes) try {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string{bytes.substr(3)};
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return std::string{bytes};
  if (bytes.size() % 2 != 0) throw std::invalid_argument{"the file is not valid UTF-16"};
  const std::size_t high_index = bytes.starts_with('\xFE') ? 0 : 1;
  std::u16string units;
  for (std::size_t index = 2; index < bytes.size(); index += 2) {
    const unsigned high = static_cast<unsigned char>(bytes[index + high_index]);
    const unsigned low = static_cast<unsigned char>(bytes[index + 1 - high_index]);
    units += static_cast<char16_t>((high << 8U) | low);
  }
  return std::filesystem::path{units}.native();  // The standard library's only conversion that is not deprecated.
} catch (const std::filesystem::filesystem_error&) {
  throw std::invalid_argument{"the file is not valid UTF-16"};
}

}  // namespace lastcall::os
