#include "http/json/text_search.hpp"

#include <algorithm>
#include <cassert>
#include <charconv>
#include <cstdint>

#include "http/message/syntax.hpp"
#include "os/text_block.hpp"

namespace lastcall::http {
namespace {

constexpr std::size_t unicode_escape_size = 6;

enum class surrogate_kind : std::uint8_t { none, high, low };

/// Classifies the escape at the start of `text`.
surrogate_kind classify_escape(std::string_view text) noexcept {
  if (text.size() < unicode_escape_size || !text.starts_with("\\u")) return surrogate_kind::none;
  unsigned code_unit = 0;  // With fewer than four hex digits, it stays below the surrogates.
  std::from_chars(text.data() + 2, text.data() + unicode_escape_size, code_unit, 16);
  if (code_unit < 0xD800 || code_unit > 0xDFFF) return surrogate_kind::none;
  return code_unit < 0xDC00 ? surrogate_kind::high : surrogate_kind::low;
}

/// Returns the offset of a backslash from `offset` on, or npos. It may skip those that do not start `\ud` or `\uD`.
std::size_t find_surrogate_candidate(std::string_view text, std::size_t offset) noexcept {
  offset = std::min(text.find('\\', offset), text.size());
  for (; offset + os::text_block_size + 2 <= text.size(); offset += os::text_block_size) {
    const auto load_block = [&](std::size_t shift) {
      return os::load_bytes<os::text_block>(text.data() + offset + shift);
    };
    const os::block_mask matches = (load_block(0) == '\\') & (load_block(1) == 'u') & ((load_block(2) | 0x20) == 'd');
    if (os::has_set_byte(matches)) return offset + os::find_set_byte(matches);
  }
  return text.find('\\', offset);
}

/// Returns true if `text` ends with a backslash that escapes the next character.
bool ends_inside_escape(std::string_view text) noexcept {
  const std::size_t backslash_count = text.size() - (text.find_last_not_of('\\') + 1);
  return backslash_count % 2 == 1;
}

/// Returns the offset of the next bracket that is outside a string, or the size of `text`. Adds the commas before it
/// to `comma_count`.
std::size_t find_json_bracket(std::string_view text, std::size_t offset, std::size_t& comma_count) noexcept {
  static constexpr character_set brackets{"[]{}"};
  for (; offset < text.size() && !brackets(text[offset]); ++offset) {
    comma_count += text[offset] == ',' ? 1 : 0;
    if (text[offset] != '"') continue;
    for (++offset; offset < text.size() && text[offset] != '"'; ++offset) {
      if (text[offset] == '\\') ++offset;
    }
  }
  return std::min(offset, text.size());
}

bool is_opening_bracket(char bracket) noexcept {
  return bracket == '[' || bracket == '{';
}

}  // namespace

std::size_t find_lone_surrogate(std::string_view text, std::size_t offset) noexcept {
  while (true) {
    const std::size_t candidate = find_surrogate_candidate(text, offset);
    if (candidate == std::string_view::npos) return candidate;
    if (ends_inside_escape(text.substr(offset, candidate - offset))) {
      offset = candidate + 1;
      continue;
    }
    const surrogate_kind kind = classify_escape(text.substr(candidate));
    if (kind == surrogate_kind::none) {
      offset = candidate + 2;  // The escaped character may be another backslash.
    } else if (kind == surrogate_kind::high &&
               classify_escape(text.substr(candidate + unicode_escape_size)) == surrogate_kind::low) {
      offset = candidate + 2 * unicode_escape_size;
    } else {
      return candidate;
    }
  }
}

[[gnu::flatten]] json_container_extent json_container_finder::find_container(std::size_t container_index) noexcept {
  assert(container_index >= container_count_);
  for (std::size_t ignored_count = 0;; ++offset_) {
    offset_ = find_json_bracket(text_, offset_, ignored_count);
    assert(offset_ < text_.size() && "the parser has passed this bracket");
    if (!is_opening_bracket(text_[offset_])) continue;
    if (container_count_ == container_index) break;
    ++container_count_;
  }
  std::size_t end = offset_;
  std::size_t own_comma_count = 0;
  for (std::size_t depth = 1; depth > 0;) {
    std::size_t comma_count = 0;
    end = find_json_bracket(text_, end + 1, comma_count);
    if (depth == 1) own_comma_count += comma_count;
    if (end == text_.size()) break;
    depth = is_opening_bracket(text_[end]) ? depth + 1 : depth - 1;
  }
  return {.text = text_.substr(offset_, end + 1 - offset_), .comma_count = own_comma_count};
}

}  // namespace lastcall::http
