#include <pthread.h>
#include <semaphore.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <thread>

#include <lastcall/os/signals.hpp>

#include "os/signals/signal_policy.hpp"
#include "os/signals/stop_signal_protocol.hpp"

namespace lastcall::os {
namespace {

constexpr std::array stop_signal_numbers{SIGTERM, SIGINT};

// A handler can run on any thread and at any time, so the state that it uses is static and never destroyed.
struct received_signals {
  sem_t wake{};
  std::atomic<bool> has_owner{false};
  std::atomic<int> stop_signal{0};  ///< The first SIGTERM, SIGQUIT or SIGHUP.
  std::atomic<time_point> first_interrupt{never};
  std::atomic<bool> interrupted_again{false};
  std::atomic<succession> next_process{succession::unknown};
  std::array<std::atomic<bool>, NSIG> ignored{};
};
constinit received_signals signal_state;

// These are static because an instance that received a signal leaves them for the next instance to restore.
constinit std::array<struct sigaction, stop_signal_numbers.size()> previous_handlers{};

void wake_forwarder() noexcept {
  const int saved_errno = errno;
  ::sem_post(&signal_state.wake);
  errno = saved_errno;
}

void handle_stop_signal(int number, siginfo_t* info, void* /*context*/) {
  for (const succession next_process : {succession::successor, succession::none}) {
    if (info->si_code == SI_QUEUE && info->si_value.sival_int == encode_succession(next_process))
      signal_state.next_process = next_process;
  }
  if (number == SIGINT) {
    const time_point now = clock::now();
    time_point first_time = never;
    if (!signal_state.first_interrupt.compare_exchange_strong(first_time, now) &&
        now - first_time >= duplicate_signal_window) {
      signal_state.interrupted_again = true;
    }
  } else {
    int no_signal = 0;
    signal_state.stop_signal.compare_exchange_strong(no_signal, number);
  }
  wake_forwarder();
}

void handle_ignored_signal(int number, siginfo_t* info, void* /*context*/) {
  // From the kernel, these mean a trap instruction or a forbidden system call, after which the code cannot continue.
  if ((number == SIGTRAP || number == SIGSYS) && info->si_code > 0) crash_with_signal(number);
  signal_state.ignored[static_cast<std::size_t>(number)] = true;
  wake_forwarder();
}

/// Returns the previous action.
struct sigaction install_handler(int number, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  struct sigaction previous{};
  ::sigaction(number, &action, &previous);
  return previous;
}

void forward_signals(const std::stop_token& stop_token, lifecycle& target) {
  // The signals may have been inherited as blocked. Unblocking them on this one thread is sufficient.
  sigset_t mask{};
  ::sigemptyset(&mask);
  for (const int number : stop_signal_numbers) ::sigaddset(&mask, number);
  ::pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);

  ignored_signal_log ignored_log{[&target](log_record record) { target.log(std::move(record)); }};
  const std::stop_callback wake{stop_token, wake_forwarder};
  while (!stop_token.stop_requested()) {
    ::sem_wait(&signal_state.wake);
    if (const int number = signal_state.stop_signal; number != 0) {
      const succession next_process = signal_state.next_process;
      target.request_stop({.cause = next_process == succession::successor ? "restart" : get_signal_name(number),
                           .succession = next_process});
    }
    if (signal_state.first_interrupt.load() != never) {
      target.request_stop({.cause = "SIGINT", .lame_duck = false, .succession = signal_state.next_process});
    }
    if (signal_state.interrupted_again.exchange(false)) target.force_stop("SIGINT", forced_stop_timeout);
    for (std::size_t number = 1; number < signal_state.ignored.size(); ++number) {
      if (signal_state.ignored[number].exchange(false)) ignored_log.record(static_cast<int>(number));
    }
  }
}

}  // namespace

struct stop_signals::forwarding_thread {
  std::jthread thread;
};

stop_signals::stop_signals(lifecycle& target, signal_scope scope)
    : forwarding_thread_{std::make_unique<forwarding_thread>()} {
  if (signal_state.has_owner.exchange(true))
    throw std::logic_error{"another stop_signals instance already handles the stop signals"};
  [[maybe_unused]] static const int initialised = ::sem_init(&signal_state.wake, 0, 0);
  signal_state.stop_signal = 0;
  signal_state.first_interrupt = never;
  signal_state.interrupted_again = false;
  signal_state.next_process = succession::unknown;

  for (std::size_t index = 0; index < stop_signal_numbers.size(); ++index) {
    const struct sigaction previous = install_handler(stop_signal_numbers[index], handle_stop_signal);
    if (previous.sa_sigaction != handle_stop_signal) previous_handlers[index] = previous;
  }
  if (scope == signal_scope::whole_process) {
    for (const int number : {SIGQUIT, SIGHUP}) {
      if (is_signal_unclaimed(number)) install_handler(number, handle_stop_signal);
    }
    for (const int number : list_ignorable_signals()) install_handler(number, handle_ignored_signal);
  }
  forwarding_thread_->thread = std::jthread{forward_signals, std::ref(target)};
}

stop_signals::~stop_signals() {
  forwarding_thread_->thread = {};
  if (signal_state.stop_signal == 0 && signal_state.first_interrupt.load() == never) {
    for (std::size_t index = 0; index < stop_signal_numbers.size(); ++index) {
      ::sigaction(stop_signal_numbers[index], &previous_handlers[index], nullptr);
    }
  }
  signal_state.has_owner = false;
}

}  // namespace lastcall::os
