#include <unistd.h>

#include <atomic>
#include <csignal>
#include <semaphore>
#include <thread>

#include <lastcall/os/watchdog.hpp>

#include "os/log/log_line.hpp"
#include "os/log/process_fields.hpp"
#include "os/log/raw_output.hpp"

namespace lastcall::os {
namespace {

// No signal handler may run on the watchdog's threads. A handler of the program could block there and void the
// deadline. ThreadSanitizer would defer the stop handler until the thread's semaphore is released, and so lose the
// signal.
void block_all_signals() noexcept {
  sigset_t mask{};
  ::sigfillset(&mask);
  ::pthread_sigmask(SIG_BLOCK, &mask, nullptr);
}

struct watchdog {
  // Takes no lock and allocates nothing, because the stuck code may hold any lock.
  [[noreturn]] void enforce_deadline() {
    block_all_signals();
    deadline_changed.acquire();
    while (clock::now() < trigger_time.load()) (void)deadline_changed.try_acquire_until(trigger_time.load());
    log_requested.release();
    // Wait for a duration, not until `deadline`, so that a process that was suspended past it still logs the cause.
    (void)log_written.try_acquire_for(deadline.load() - trigger_time.load());
    ::_exit(1);
  }

  // Runs on a second thread, because it takes locks, allocates and can block on standard error.
  void log_stuck_work(const std::weak_ptr<work_tracker>& tracker, log_format format) {
    block_all_signals();
    log_requested.acquire();
    const auto work = tracker.lock();
    const std::string stuck =
        work && !work->is_idle() ? to_text(work->get_summary().running) : "destructors or exit handlers";
    grow_output_buffer(STDERR_FILENO);
    log_record record{.level = log_level::error,
                      .message = "shutdown exceeded its deadline; exiting with code 1",
                      .fields = {{"exit_code", 1}, {"stuck", stuck}}};
    add_process_fields(record.fields);
    write_all(STDERR_FILENO, format_log_line(record, format));
    log_written.release();
  }

  std::atomic<time_point> trigger_time{never};
  std::atomic<time_point> deadline{never};
  std::counting_semaphore<> deadline_changed{0};
  std::binary_semaphore log_requested{0};
  std::binary_semaphore log_written{0};
};

}  // namespace

void arm_watchdog(lifecycle& target, log_format format) {
  const auto state = std::make_shared<watchdog>();
  target.on_deadline([state](const stop_plan& plan) {
    state->deadline = plan.deadline;
    state->trigger_time = plan.get_report_deadline() + (plan.deadline - plan.get_report_deadline()) / 2;
    state->deadline_changed.release();
  });
  std::thread{&watchdog::enforce_deadline, state}.detach();
  std::thread{&watchdog::log_stuck_work, state, std::weak_ptr{target.get_work_tracker()},
              resolve_log_format(format, STDERR_FILENO)}
      .detach();
}

}  // namespace lastcall::os
