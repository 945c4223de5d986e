#include "os/signals/signal_policy.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <format>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os {

std::string get_signal_name(int number) {
  const char* name = ::sigabbrev_np(number);
  return name != nullptr ? std::format("SIG{}", name) : std::format("signal {}", number);
}

std::optional<int> parse_signal(std::string_view text) {
  for (int number = 1; number < NSIG; ++number) {
    const char* name = ::sigabbrev_np(number);
    const bool matches_name =
        name != nullptr && (equal_ignoring_case(text, name) || equal_ignoring_case(text, get_signal_name(number)));
    if (matches_name || text == std::to_string(number)) return number;
  }
  return std::nullopt;
}

bool is_signal_unclaimed(int number) noexcept {
  struct sigaction action{};
  sigset_t blocked{};
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return ::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL &&
         ::sigismember(&blocked, number) == 0;
}

std::vector<int> list_ignorable_signals() {
  std::vector<int> numbers{SIGUSR1, SIGUSR2,   SIGPIPE, SIGALRM, SIGVTALRM, SIGPROF, SIGIO,
                           SIGPWR,  SIGSTKFLT, SIGXCPU, SIGXFSZ, SIGTRAP,   SIGSYS};
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) numbers.push_back(number);
  std::erase_if(numbers, [](int number) { return !is_signal_unclaimed(number); });
  return numbers;
}

void ignored_signal_log::record(int number) {
  const time_point now = clock::now();
  time_point& next_log_time = next_log_time_[number];
  if (now < next_log_time) return;
  next_log_time = now + std::chrono::seconds{10};
  log_({.level = log_level::warning, .message = "ignoring " + get_signal_name(number)});
}

}  // namespace lastcall::os
