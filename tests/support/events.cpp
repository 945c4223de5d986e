#include "support/events.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <semaphore>
#include <thread>

namespace lastcall::testing {

void event_log::add(std::string line) {
  const std::scoped_lock lock{mutex_};
  lines_.push_back(std::move(line));
  line_added_.notify_all();
}

std::vector<std::string> event_log::get_lines() const {
  const std::scoped_lock lock{mutex_};
  return lines_;
}

std::size_t event_log::count(std::string_view text) const {
  const std::scoped_lock lock{mutex_};
  return std::ranges::count_if(lines_, [text](const std::string& line) { return line.contains(text); });
}

std::string event_log::wait_for_line(std::string_view text, std::size_t match_count,
                                     std::source_location caller) const {
  std::size_t found_count = 0;
  std::unique_lock lock{mutex_};
  for (std::size_t index = 0; line_added_.wait_for(lock, test_timeout, [&] { return index < lines_.size(); });
       ++index) {
    if (lines_[index].contains(text) && ++found_count == match_count) return lines_[index];
  }
  lock.unlock();
  fail_with_timeout(
      std::format("{} line(s) that contain {:?}; found {} in:{}", match_count, text, found_count, format_tail()),
      caller);
}

std::string event_log::format_tail() const {
  constexpr std::size_t max_line_count = 60;
  const std::scoped_lock lock{mutex_};
  if (lines_.empty()) return " (no lines)";
  const std::size_t omitted_count = lines_.size() - std::min(lines_.size(), max_line_count);
  std::string text = omitted_count == 0 ? "" : std::format("\n    ({} earlier lines)", omitted_count);
  for (std::size_t index = omitted_count; index < lines_.size(); ++index) text += "\n    " + lines_[index];
  return text;
}

task<> gate::wait_until_open() {
  arrivals_.add("arrival");
  co_await until(opened_.get_token(), sleep(duration::max()));
}

bool gate::block_until_open(const std::stop_token& stop) {
  std::counting_semaphore<> wakeup{0};
  const std::stop_callback on_open{opened_.get_token(), [&] { wakeup.release(); }};
  const std::stop_callback on_stop{stop, [&] { wakeup.release(); }};
  arrivals_.add("arrival");
  wakeup.acquire();
  return !stop.stop_requested();
}

void gate::wait_for_arrivals(std::size_t arrival_count, std::source_location caller) const {
  arrivals_.wait_for_line("arrival", arrival_count, caller);
}

bool poll_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + test_timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return true;
}

void wait_until(const std::function<bool()>& condition, std::source_location caller) {
  if (!poll_until(condition)) fail_with_timeout("the condition of wait_until", caller);
}

}  // namespace lastcall::testing
