#pragma once

// The codecs for time points and dates, which are RFC 3339 text.

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>
#include <ratio>
#include <string>
#include <string_view>

#include <lastcall/http/schema.hpp>

namespace lastcall {
namespace detail {

struct timestamp {
  std::chrono::seconds since_epoch{};
  std::chrono::nanoseconds fraction{};
};

struct rfc3339_text {
  std::array<char, 32> characters{};
  std::size_t size = 0;

  operator std::string_view() const noexcept { return {characters.data(), size}; }
};

/// Parses a `date-time`. The fraction is not negative, and digits beyond nanoseconds are dropped.
std::optional<timestamp> parse_timestamp(std::string_view text) noexcept;
/// Parses a `full-date`.
std::optional<std::chrono::sys_days> parse_date(std::string_view text) noexcept;

/// Throws `std::out_of_range` unless `since_epoch` is in the years 0000 to 9999.
void require_rfc3339_range(std::chrono::duration<long double> since_epoch);
/// Formats `time` in UTC. Its fraction may be negative. It must be in the range of `require_rfc3339_range`.
rfc3339_text format_timestamp(timestamp time, int fraction_digit_count);
/// Throws `std::out_of_range` unless `date` is a valid date in the years 0000 to 9999.
rfc3339_text format_date(std::chrono::year_month_day date);

}  // namespace detail

/// Writes UTC with 0, 3, 6 or 9 fractional digits, according to `Duration`. Reads any offset, and rounds down.
template <class Duration>
  requires(!std::same_as<Duration, std::chrono::days>)
struct json_codec<std::chrono::sys_time<Duration>> {
  static constexpr std::string_view format = "date-time";

  static detail::rfc3339_text serialize(std::chrono::sys_time<Duration> time) {
    constexpr auto divisor = std::floating_point<typename Duration::rep> ? std::nano::den : Duration::period::den;
    constexpr int digit_count = divisor == 1 ? 0 : divisor <= std::milli::den ? 3 : divisor <= std::micro::den ? 6 : 9;
    const Duration since_epoch = time.time_since_epoch();
    detail::require_rfc3339_range(since_epoch);
    const auto whole = std::chrono::duration_cast<std::chrono::seconds>(since_epoch);
    const auto fraction = std::chrono::duration_cast<std::chrono::nanoseconds>(since_epoch - whole);
    return detail::format_timestamp({.since_epoch = whole, .fraction = fraction}, digit_count);
  }

  static std::optional<std::chrono::sys_time<Duration>> parse(std::string_view text) {
    using wide_duration = std::chrono::duration<long double, typename Duration::period>;
    auto time = detail::parse_timestamp(text);
    if (!time) return std::nullopt;
    const wide_duration total = wide_duration{time->since_epoch} + wide_duration{time->fraction};
    if (total < wide_duration{Duration::min()} || total > wide_duration{Duration::max()}) return std::nullopt;
    if (Duration::period::den > 1 && time->since_epoch.count() < 0) {
      // The whole seconds alone can be below Duration::min().
      time->since_epoch += std::chrono::seconds{1};
      time->fraction -= std::chrono::seconds{1};
    }
    return std::chrono::sys_time<Duration>{std::chrono::floor<Duration>(time->since_epoch) +
                                           std::chrono::floor<Duration>(time->fraction)};
  }

  static std::string expected() { return "an RFC 3339 time in the supported range, such as 2030-01-31T12:00:00Z"; }
};

/// Reads and writes a date with no time.
template <class Date>
  requires std::same_as<Date, std::chrono::sys_days> || std::same_as<Date, std::chrono::year_month_day>
struct json_codec<Date> {
  static constexpr std::string_view format = "date";

  static detail::rfc3339_text serialize(Date date) {
    if constexpr (std::same_as<Date, std::chrono::sys_days>) {
      detail::require_rfc3339_range(date.time_since_epoch());  // A year_month_day would wrap around.
    }
    return detail::format_date(date);
  }

  static std::optional<Date> parse(std::string_view text) { return detail::parse_date(text); }
  static std::string expected() { return "a date, such as 2030-01-31"; }
};

}  // namespace lastcall
