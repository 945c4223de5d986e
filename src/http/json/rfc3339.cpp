// Parses and formats RFC 3339. std::chrono::parse would need a stream and a locale, and accepts more than the RFC does.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>

#include <lastcall/http/json_time.hpp>

namespace lastcall::detail {
namespace {

constexpr std::chrono::sys_days first_rfc3339_day = std::chrono::year{0} / 1 / 1;
constexpr std::chrono::sys_days end_rfc3339_day = std::chrono::year{10'000} / 1 / 1;
constexpr std::size_t rfc3339_date_size = 10;
constexpr std::size_t nanosecond_digit_count = 9;

bool is_in_rfc3339_range(std::chrono::duration<long double> since_epoch) noexcept {
  return since_epoch >= first_rfc3339_day.time_since_epoch() && since_epoch < end_rfc3339_day.time_since_epoch();
}

/// Returns true if `text` equals `layout`, in which each 0 stands for any digit.
bool matches_digit_layout(std::string_view text, std::string_view layout) noexcept {
  return std::ranges::equal(text, layout, [](char actual, char expected) {
    return expected == '0' ? actual >= '0' && actual <= '9' : actual == expected;
  });
}

int parse_time_digits(std::string_view digits) noexcept {
  return std::ranges::fold_left(digits, 0, [](int number, char digit) { return number * 10 + (digit - '0'); });
}

/// Parses "HH:MM".
std::optional<std::chrono::minutes> parse_hours_and_minutes(std::string_view text) noexcept {
  if (!matches_digit_layout(text, "00:00")) return std::nullopt;
  const int hour = parse_time_digits(text.substr(0, 2));
  const int minute = parse_time_digits(text.substr(3));
  if (hour > 23 || minute > 59) return std::nullopt;
  return std::chrono::hours{hour} + std::chrono::minutes{minute};
}

std::optional<std::chrono::minutes> parse_utc_offset(std::string_view text) noexcept {
  if (text == "Z" || text == "z") return std::chrono::minutes{};
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const auto offset = parse_hours_and_minutes(text.substr(1));
  return offset && text.front() == '-' ? -*offset : offset;
}

/// Removes and returns the fraction of a second with which `text` may start.
std::optional<std::chrono::nanoseconds> consume_second_fraction(std::string_view& text) noexcept {
  if (!text.starts_with('.')) return std::chrono::nanoseconds{};
  const std::string_view digits = text.substr(1, text.find_first_not_of("0123456789", 1) - 1);
  if (digits.empty()) return std::nullopt;
  text.remove_prefix(digits.size() + 1);
  int count = parse_time_digits(digits.substr(0, nanosecond_digit_count));
  for (std::size_t digit_count = digits.size(); digit_count < nanosecond_digit_count; ++digit_count) count *= 10;
  return std::chrono::nanoseconds{count};
}

/// Appends `separator`, unless it is NUL, and then `number` with leading zeros.
void append_time_digits(rfc3339_text& text, char separator, std::int64_t number, std::size_t digit_count) {
  if (separator != '\0') text.characters[text.size++] = separator;
  for (std::size_t index = digit_count; index > 0; --index, number /= 10) {
    text.characters[text.size + index - 1] = static_cast<char>('0' + number % 10);
  }
  text.size += digit_count;
}

}  // namespace

std::optional<std::chrono::sys_days> parse_date(std::string_view text) noexcept {
  if (!matches_digit_layout(text, "0000-00-00")) return std::nullopt;
  const auto date = std::chrono::year{parse_time_digits(text.substr(0, 4))} / parse_time_digits(text.substr(5, 2)) /
                    parse_time_digits(text.substr(8));
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days{date};
}

std::optional<timestamp> parse_timestamp(std::string_view text) noexcept {
  constexpr std::size_t whole_seconds_size = 19;
  if (text.size() <= whole_seconds_size || !std::string_view{"Tt "}.contains(text[rfc3339_date_size]) ||
      !matches_digit_layout(text.substr(16, 3), ":00")) {
    return std::nullopt;
  }
  const auto date = parse_date(text.substr(0, rfc3339_date_size));
  const auto time_of_day = parse_hours_and_minutes(text.substr(11, 5));
  const int second = parse_time_digits(text.substr(17, 2));
  text.remove_prefix(whole_seconds_size);
  const auto fraction = consume_second_fraction(text);
  const auto offset = parse_utc_offset(text);
  if (!date || !time_of_day || !fraction || !offset || second > 60) return std::nullopt;

  // A leap second is the last second of a UTC day. It counts as the first of the next, as in Unix time.
  const std::chrono::seconds since_epoch =
      date->time_since_epoch() + *time_of_day - *offset + std::chrono::seconds{second};
  if (second == 60 && (since_epoch % std::chrono::days{1}).count() != 0) return std::nullopt;
  if (!is_in_rfc3339_range(since_epoch)) return std::nullopt;
  return timestamp{.since_epoch = since_epoch, .fraction = *fraction};
}

void require_rfc3339_range(std::chrono::duration<long double> since_epoch) {
  if (!is_in_rfc3339_range(since_epoch)) throw std::out_of_range{"RFC 3339 needs a time in the years 0000 to 9999"};
}

rfc3339_text format_date(std::chrono::year_month_day date) {
  if (!date.ok()) throw std::out_of_range{"RFC 3339 needs a valid date"};
  require_rfc3339_range(std::chrono::sys_days{date}.time_since_epoch());
  rfc3339_text text;
  append_time_digits(text, '\0', int{date.year()}, 4);
  append_time_digits(text, '-', unsigned{date.month()}, 2);
  append_time_digits(text, '-', unsigned{date.day()}, 2);
  return text;
}

rfc3339_text format_timestamp(timestamp time, int fraction_digit_count) {
  const auto carry = std::chrono::floor<std::chrono::seconds>(time.fraction);
  const std::chrono::sys_seconds whole{time.since_epoch + carry};
  const auto date = std::chrono::floor<std::chrono::days>(whole);
  const std::chrono::hh_mm_ss time_of_day{whole - date};
  rfc3339_text text = format_date(date);
  append_time_digits(text, 'T', time_of_day.hours().count(), 2);
  append_time_digits(text, ':', time_of_day.minutes().count(), 2);
  append_time_digits(text, ':', time_of_day.seconds().count(), 2);
  if (fraction_digit_count > 0) {
    append_time_digits(text, '.', (time.fraction - carry).count(), nanosecond_digit_count);
    text.size -= nanosecond_digit_count - static_cast<std::size_t>(fraction_digit_count);
  }
  text.characters[text.size++] = 'Z';
  return text;
}

}  // namespace lastcall::detail
