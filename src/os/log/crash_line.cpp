#include "os/log/crash_line.hpp"

#include <unistd.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <ctime>

#include "core/current_route.hpp"
#include "os/log/process_fields.hpp"

namespace lastcall::os {
namespace {

constinit std::atomic<std::int64_t> crash_utc_offset_seconds{0};
constinit std::atomic<std::int64_t> crash_generation{-1};  ///< It is negative if the process has no generation.

}  // namespace

void prepare_crash_line() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  crash_utc_offset_seconds = local.tm_gmtoff;
  crash_generation = get_process_generation().value_or(-1);
}

crash_line::crash_line(log_format format, std::initializer_list<std::string_view> cause) noexcept
    : is_json_{format == log_format::json} {
  if (is_json_) append(R"({"time":")");
  append_time();
  append(is_json_ ? R"(","level":"error","message":"crashed")" : " error   crashed");
  append_key("cause");
  append("\"");
  for (const std::string_view part : cause) append_printable(part, 300);
  append("\"");
  append_routes();
  append_key("pid");
  append_number(::getpid());
  if (crash_generation >= 0) {
    append_key("generation");
    append_number(crash_generation);
  }
  append(is_json_ ? "}\n" : "\n");
}

void crash_line::append(std::string_view text) noexcept {
  size_ += text.copy(buffer_.data() + size_, buffer_.size() - size_);
}

void crash_line::append_printable(std::string_view text, std::size_t max_size) noexcept {
  for (const char byte : text.substr(0, max_size)) {
    const bool is_printable = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    append(is_printable ? std::string_view{&byte, 1} : "?");
  }
}

void crash_line::append_number(std::int64_t number, std::size_t min_width) noexcept {
  std::array<char, 20> digits{};
  const std::string_view text{digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
  for (std::size_t width = text.size(); width < min_width; ++width) append("0");
  append(text);
}

void crash_line::append_key(std::string_view key) noexcept {
  append(is_json_ ? ",\"" : " ");
  append(key);
  append(is_json_ ? "\":" : "=");
}

// As in other log lines, JSON has the date and the time in UTC, and text has the local time of day.
void crash_line::append_time() noexcept {
  namespace chrono = std::chrono;
  const auto now = chrono::floor<chrono::milliseconds>(chrono::system_clock::now()) +
                   chrono::seconds{is_json_ ? 0 : crash_utc_offset_seconds.load()};
  const auto midnight = chrono::floor<chrono::days>(now);
  const auto append_part = [this](std::int64_t number, std::size_t width, std::string_view separator) {
    append_number(number, width);
    append(separator);
  };
  if (is_json_) {
    const chrono::year_month_day date{midnight};
    append_part(static_cast<int>(date.year()), 4, "-");
    append_part(static_cast<unsigned>(date.month()), 2, "-");
    append_part(static_cast<unsigned>(date.day()), 2, "T");
  }
  const chrono::hh_mm_ss time_of_day{now - midnight};
  append_part(time_of_day.hours().count(), 2, ":");
  append_part(time_of_day.minutes().count(), 2, ":");
  append_part(time_of_day.seconds().count(), 2, ".");
  append_part(time_of_day.subseconds().count(), 3, is_json_ ? "Z" : "");
}

// An event loop resumes a coroutine without recording its route, so the line then lists the candidates.
void crash_line::append_routes() noexcept {
  if (const std::string* name = this_thread_routes.current.load(std::memory_order_relaxed)) {
    append_key("route");
    append("\"");
    append_printable(*name, 200);
    return append("\"");
  }
  bool is_first = true;
  for (const auto& [name, handler_count] : this_thread_routes.suspended) {
    if (handler_count == 0) continue;
    if (is_first) append_key("route");
    append(is_first ? "\"" : " or ");
    append_printable(*name, 80);
    is_first = false;
  }
  if (!is_first) append("\"");
}

}  // namespace lastcall::os
