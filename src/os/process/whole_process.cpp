#include <unistd.h>

#include <algorithm>

#include <lastcall/os/crash.hpp>
#include <lastcall/os/watchdog.hpp>
#include <lastcall/os/whole_process.hpp>

namespace lastcall::os {

whole_process::whole_process(lifecycle& target, log_writer& log, log_format format)
    : target_{&target}, log_{&log}, signals_{target, signal_scope::whole_process} {
  log_crashes(format);
  arm_watchdog(target, format);
}

int whole_process::wait() {
  const report result = target_->wait();
  log_->flush(target_->get_stop_plan().get_log_deadline());
  if (!result.stuck.empty() || std::ranges::contains(result.resources, outcome::skipped, &step_result::outcome))
    ::_exit(1);
  return result.exit_code();
}

}  // namespace lastcall::os
