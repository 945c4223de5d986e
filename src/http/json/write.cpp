#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <format>
#include <stdexcept>
#include <string>
#include <utility>

#include <boost/json/visit.hpp>

#include <lastcall/http/json_write.hpp>

namespace lastcall::detail {
namespace {

/// Numbers are written in groups of eight digits.
constexpr std::uint32_t digit_group_base = 100'000'000;

/// Returns the eight decimal digits of `number`, one in each byte, with the first in the lowest byte. It divides the
/// parts of one word in parallel, and has no branch that the varying length of numbers would mispredict.
std::uint64_t split_digits(std::uint32_t number) noexcept {
  const std::uint64_t halves = (number / 10'000) | (std::uint64_t{number % 10'000} << 32U);
  const std::uint64_t hundreds = ((halves * 10'486) >> 20U) & 0x7F'0000'007F;  // This is each half / 100.
  const std::uint64_t pairs = hundreds | ((halves - hundreds * 100) << 16U);
  const std::uint64_t tens = ((pairs * 103) >> 10U) & 0xF'000F'000F'000F;  // This is each pair / 10.
  return tens | ((pairs - tens * 10) << 8U);
}

/// Writes the eight bytes of `digits` as text, and returns the cursor after the first `count` of them.
char* write_digits(char* cursor, std::uint64_t digits, int count = 8) noexcept {
  std::uint64_t text = digits | 0x3030'3030'3030'3030;
  if constexpr (std::endian::native == std::endian::big) text = std::byteswap(text);
  std::memcpy(cursor, &text, sizeof text);
  return cursor + count;
}

/// Writes `number`, which is below `digit_group_base`, without leading zeros. It needs eight bytes at `cursor`.
char* write_first_digit_group(char* cursor, std::uint64_t number) noexcept {
  constexpr std::uint64_t last_digit_bit = std::uint64_t{1} << 56U;
  const std::uint64_t digits = split_digits(static_cast<std::uint32_t>(number));
  const int zero_count = std::countr_zero(digits | last_digit_bit) / 8;
  return write_digits(cursor, digits >> (zero_count * 8), 8 - zero_count);
}

/// Writes the last eight digits of `number`.
char* write_last_digit_group(char* cursor, std::uint64_t number) noexcept {
  return write_digits(cursor, split_digits(static_cast<std::uint32_t>(number % digit_group_base)));
}

char* write_sign(char* cursor, bool is_negative) noexcept {
  *cursor = '-';
  return cursor + (is_negative ? 1 : 0);
}

}  // namespace

char* json_output::grow(const char* cursor, std::size_t size) {
  constexpr std::size_t min_capacity = 255;  // A small object then takes one allocation.
  const auto used_size = static_cast<std::size_t>(cursor - text_.data());
  const std::size_t capacity = std::max({used_size + size, text_.size() * 2, min_capacity});
  text_.resize(used_size);
  text_.resize_and_overwrite(capacity, [capacity](char*, std::size_t) { return capacity; });
  end_ = text_.data() + capacity;
  return text_.data() + used_size;
}

std::string json_output::finish(const char* cursor) {
  text_.resize(static_cast<std::size_t>(cursor - text_.data()));
  return std::move(text_);
}

[[gnu::flatten]] char* write_json_integer(char* cursor, std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  return write_json_integer(write_sign(cursor, number < 0), number < 0 ? -bits : bits);
}

[[gnu::flatten]] char* write_json_integer(char* cursor, std::uint64_t number) {
  if (number < digit_group_base) return write_first_digit_group(cursor, number);
  const std::uint64_t prefix = number / digit_group_base;
  cursor = prefix < digit_group_base
               ? write_first_digit_group(cursor, prefix)
               : write_last_digit_group(write_first_digit_group(cursor, prefix / digit_group_base), prefix);
  return write_last_digit_group(cursor, number);
}

// A number with at most eight decimals, such as a price or a coordinate, is formatted as an integer, which is several
// times faster than the general algorithm. The text is the same, because no two decimals of at most 15 digits round to
// the same double. The bounds exclude the numbers whose shortest form may have an exponent.
[[gnu::flatten]] char* write_json_double(char* cursor, double number) {
  const double magnitude = std::abs(number);
  if (magnitude >= 0.001 && magnitude < 10'000'000) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): the comparison below verifies the result.
    const auto scaled = static_cast<std::int64_t>(magnitude * digit_group_base + 0.5);
    const auto fraction = static_cast<std::uint32_t>(scaled % digit_group_base);
    const bool is_exact = static_cast<double>(scaled) / digit_group_base == magnitude;
    if (is_exact && (fraction != 0 || magnitude < 100'000)) {
      cursor = write_first_digit_group(write_sign(cursor, number < 0), scaled / digit_group_base);
      if (fraction == 0) return cursor;
      *cursor++ = '.';
      const std::uint64_t digits = split_digits(fraction);
      return write_digits(cursor, digits, 8 - std::countl_zero(digits) / 8);
    }
  }
  if (!std::isfinite(number)) return write_json_text(cursor, "null");
  return std::to_chars(cursor, cursor + max_json_number_size, number).ptr;
}

char* write_json_enumerator(json_output& output, char* cursor, const enum_table& table, std::int64_t value,
                            std::size_t following) {
  const enum_entry* const entry = table.find_value(value);
  if (entry == nullptr) {
    throw std::out_of_range{
        std::format("{} is not an enumerator of {}; list one outside -128 to 255 with lastcall::enumerator", value,
                    table.type_name)};
  }
  if (table.is_named) return write_json_string(output, cursor, entry->name, following);
  return table.is_signed ? write_json_integer(cursor, value)
                         : write_json_integer(cursor, static_cast<std::uint64_t>(value));
}

// Boost's serializer would output NaN and invalid UTF-8, and neither is valid JSON.
char* write_json_document(json_output& output, char* cursor, const boost::json::value& document,
                          std::size_t following) {
  return boost::json::visit([&](const auto& value) { return reserve_and_write_json(output, cursor, value, following); },
                            document);
}

}  // namespace lastcall::detail
